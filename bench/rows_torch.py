"""The book's trainer, against the loop that most tutorials give."""

import time
from itertools import islice, pairwise

import numpy as np

from bench.harness import Result, Setting, race, row
from word2vec_nb import Corpus, Word2Vec, evaluate
from word2vec_nb.bundled import wordsim353
from word2vec_nb.ingestion import keep_commonest
from word2vec_nb.text.vocabulary import END

LISTED_TOKENS = 200_000  # the textbook loop lists the pairs of this many


def textbook_pairs_per_second(corpus: Corpus, workers: int, steps: int, sparse: bool) -> float:
    "A list of pairs, a default DataLoader, batches of 32 and Adam. Making the list is not timed."
    import torch
    from torch.nn.functional import logsigmoid
    from torch.utils.data import DataLoader

    from word2vec_nb.training import torch_threads

    words = corpus.vocabulary_size(min_count=5)
    ids = keep_commonest(corpus.ids[:LISTED_TOKENS], words)
    edges = [-1, *np.flatnonzero(ids == END), len(ids)]
    pairs = [
        (centre, sentence[near])
        for sentence in (ids[start + 1 : stop].tolist() for start, stop in pairwise(edges))
        for at, centre in enumerate(sentence)
        for near in range(max(at - 5, 0), min(at + 6, len(sentence)))
        if near != at
    ]
    noise = torch.tensor(corpus.counts[:words] ** 0.75).float()
    inputs, outputs = (torch.nn.Embedding(words, 100, sparse=sparse) for _ in range(2))
    optimizer = (torch.optim.SparseAdam if sparse else torch.optim.Adam)([inputs.weight, outputs.weight])
    with torch_threads(workers):
        for step, (centres, contexts) in enumerate(islice(DataLoader(pairs, 32, shuffle=True), steps + 1)):
            hidden = inputs(centres)[:, :, None]
            negatives = torch.multinomial(noise, 5 * len(centres), replacement=True).view(-1, 5)
            true, false = outputs(contexts)[:, None] @ hidden, outputs(negatives) @ hidden
            optimizer.zero_grad()
            (-(logsigmoid(true).sum() + logsigmoid(-false).sum()) / len(centres)).backward()
            optimizer.step()
            if step == 0:  # which shuffles the list and allocates Adam's memory
                began = time.perf_counter()
    return 32 * step / (time.perf_counter() - began)


@row("torch engine, a million pairs")
def torch_pairs(setting: Setting) -> list[Result]:
    "Skip-gram with negative sampling. Our time includes making the pairs."
    corpus, steps = Corpus(setting.corpus), 100 if setting.quick else 500
    model = Word2Vec(engine="torch", device="cpu", epochs=1, seed=0, workers=setting.workers)
    (epoch,) = model.fit(corpus, progress=False).history
    speeds = {
        "ours": epoch.examples / epoch.seconds,
        "textbook loop": textbook_pairs_per_second(corpus, setting.workers, steps, sparse=False),
        "textbook loop, made sparse": textbook_pairs_per_second(corpus, setting.workers, steps, sparse=True),
    }
    return [Result(tool, 1e6 / speed, {"pairs a second": speed}) for tool, speed in speeds.items()]


@row("torch engine, no options")
def torch_defaults(setting: Setting) -> list[Result]:
    "File to vectors; a quick run stops after one epoch."
    epochs = 1 if setting.quick else None
    model = Word2Vec(engine="torch", device="cpu", epochs=epochs, seed=0, workers=setting.workers)
    (result,) = race(ours=lambda: model.fit(setting.corpus, progress=False))
    scores = evaluate(model.vectors, wordsim353(), *setting.pairs)
    result.notes = {name: score.score for name, score in scores.items()}
    return [result]
