"""Searching and evaluating, beside gensim."""

import numpy as np
from gensim.models import KeyedVectors

from bench.harness import Result, Setting, race, row
from word2vec_nb.bundled import analogy_questions
from word2vec_nb.evaluation import evaluate
from word2vec_nb.vectors.core import Vectors

SIZE = 100


def both(words: list[str], matrix: np.ndarray) -> tuple[Vectors, KeyedVectors]:
    "The same vectors in each tool, with the lengths that each caches already computed."
    ours, theirs = Vectors(words, matrix), KeyedVectors(SIZE)
    theirs.add_vectors(words, matrix)
    ours.most_similar(words[0])
    theirs.most_similar(words[0])
    return ours, theirs


def search(rows: int, n_queries: int, batched: bool, repeats: int) -> list[Result]:
    "Ten neighbours for each query. The rows are random: an exact search reads them all whatever they hold."
    rng = np.random.default_rng(0)
    words = [f"w{i}" for i in range(rows)]
    ours, theirs = both(words, rng.standard_normal((rows, SIZE), dtype=np.float32))
    queries = [words[i] for i in rng.choice(rows, n_queries, replace=False)]
    found = {}
    results = race(
        repeats,
        ours=lambda: found.update(
            ours=ours.neighbors(queries) if batched else [ours.most_similar(query) for query in queries]
        ),
        gensim=lambda: found.update(gensim=[theirs.most_similar(query) for query in queries]),
    )
    same = [list(dict(a)) == list(dict(b)) for a, b in zip(found["ours"], found["gensim"], strict=True)]
    results[0].notes["share of answers that equal gensim's"] = float(np.mean(same))
    return results


@row("search: 1,000 queries on 400,000 vectors")
def batch(setting: Setting) -> list[Result]:
    return search(40_000 if setting.quick else 400_000, 1000, batched=True, repeats=2)


@row("search: 100 single queries on 400,000 vectors")
def single(setting: Setting) -> list[Result]:
    return search(40_000 if setting.quick else 400_000, 100, batched=False, repeats=3)


@row("search: 1,000 single queries on 10,000 vectors")
def single_small(setting: Setting) -> list[Result]:
    return search(10_000, 1000, batched=False, repeats=3)


@row("evaluate: Google's analogies")
def analogies(setting: Setting) -> list[Result]:
    from word2vec_nb.word2vec import Word2Vec

    model = Word2Vec(vector_size=SIZE, workers=setting.workers, seed=0).fit(setting.corpus, progress=False)
    ours, theirs = both(model.vectors.words, model.vectors.matrix)
    path, scores = analogy_questions(), {}
    results = race(
        3,
        ours=lambda: scores.update(ours=evaluate(ours, path)[path.stem].score),
        gensim=lambda: scores.update(gensim=theirs.evaluate_word_analogies(path, restrict_vocab=30_000)[0]),
    )
    for result in results:
        result.notes["accuracy"] = scores[result.tool]
    return results
