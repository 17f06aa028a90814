"""Texts as vectors, beside a loop over gensim's."""

import csv
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec as GensimWord2Vec
from gensim.utils import simple_preprocess
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.harness import Result, Setting, race, row
from bench.rows_search import both
from word2vec_nb import Corpus, Word2Vec, Word2VecVectorizer

BANKING = Path(__file__).parents[2] / "shared" / "data" / "classification"


def short_texts(corpus: Path, n: int) -> list[str]:
    "The corpus as `n` texts of twelve words, starting again if it is too short."
    with corpus.open(encoding="utf-8") as file:
        words = cycle(file.read(100 * n).split())
    return [" ".join(islice(words, 12)) for _ in range(n)]


def embed(setting: Setting, tokenised: bool) -> list[Result]:
    texts = short_texts(setting.corpus, 10_000 if setting.quick else 100_000)
    corpus = Corpus(texts)
    words = corpus.words[: corpus.vocabulary_size(min_count=5)]
    ours, theirs = both(words, np.random.default_rng(0).standard_normal((len(words), 100), dtype=np.float32))
    lists = [tokens or words[:1] for tokens in map(corpus.tokenizer, texts)]  # gensim refuses an empty one
    found = {}
    results = race(
        3,
        ours=lambda: found.update(ours=ours.embed(lists if tokenised else texts)),
        gensim=lambda: found.update(
            gensim=[theirs.get_mean_vector(each, pre_normalize=False) for each in lists]
        ),
    )
    agree = np.isclose(found["ours"], found["gensim"], atol=1e-5).all(axis=1)
    results[0].notes["share of vectors that equal gensim's"] = float(agree.mean())
    return results


@row("embed: 100,000 token lists")
def embed_lists(setting: Setting) -> list[Result]:
    return embed(setting, tokenised=True)


@row("embed: 100,000 raw texts, which gensim gets tokenised")
def embed_texts(setting: Setting) -> list[Result]:
    return embed(setting, tokenised=False)


def by_hand(train: list[str], test: list[str], epochs: int, workers: int) -> list[np.ndarray]:
    "The usual recipe with gensim, at our settings."
    lists = [[simple_preprocess(text, min_len=1) for text in texts] for texts in (train, test)]
    kv = GensimWord2Vec(lists[0], sg=1, alpha=0.05, epochs=epochs, workers=workers).wv
    return [
        np.array([kv.get_mean_vector(each or [""], pre_normalize=False) for each in part]) for part in lists
    ]


def banking77(setting: Setting) -> list[Result]:
    "Times only the making of features. Logistic regression then scores them."
    (train, train_labels), (test, test_labels) = (
        zip(*list(csv.reader(path.read_text(encoding="utf-8").splitlines(True)))[1:], strict=True)
        for path in (BANKING / "banking77-train.csv", BANKING / "banking77-test.csv")
    )
    epochs = Word2Vec(workers=setting.workers).fit(train, progress=False).settings.epochs  # compiles, too
    ours, tfidf, features = Word2VecVectorizer(workers=setting.workers, seed=0), TfidfVectorizer(), {}
    results = race(
        ours=lambda: features.update(ours=(ours.fit_transform(train), ours.transform(test))),
        gensim=lambda: features.update(gensim=by_hand(train, test, epochs, setting.workers)),
        tfidf=lambda: features.update(tfidf=(tfidf.fit_transform(train), tfidf.transform(test))),
    )
    for result in results:
        steps = [] if result.tool == "tfidf" else [StandardScaler()]  # TF-IDF's rows have length 1 already
        judge = make_pipeline(*steps, LogisticRegression(max_iter=1000)).fit(
            features[result.tool][0], train_labels
        )
        result.notes["accuracy"] = judge.score(features[result.tool][1], test_labels)
    return results


if BANKING.is_dir():
    row("vectorizer: Banking77")(banking77)
