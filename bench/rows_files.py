"""Saving and loading 400,000 vectors of 100 dimensions."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

from bench.harness import Result, Setting, race, row
from word2vec_nb import Vectors, load_vectors


def sample(setting: Setting) -> tuple[Vectors, KeyedVectors]:
    "The same random words and vectors, for us and for gensim."
    rows, rng = 20_000 if setting.quick else 400_000, np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyzé"), (rows, 4))
    words = [f"{''.join(start)}{number}" for number, start in enumerate(letters)]
    ours = Vectors(words, rng.normal(0, 0.3, (rows, 100)).astype(np.float32), counts=np.arange(rows, 0, -1))
    theirs = KeyedVectors(100)
    theirs.add_vectors(words, ours.matrix)
    theirs.expandos["count"] = ours.counts
    return ours, theirs


def race_saves(setting: Setting, binary: bool) -> list[Result]:
    ours, theirs = sample(setting)
    return race(
        repeats=3 if binary else 1,
        ours=lambda: ours.save(setting.scratch / "ours", "binary" if binary else "text"),
        gensim=lambda: theirs.save_word2vec_format(str(setting.scratch / "theirs"), binary=binary),
    )


def race_loads(setting: Setting, binary: bool) -> list[Result]:
    path = setting.scratch / "vectors"
    sample(setting)[0].save(path, "binary" if binary else "text")
    return race(
        repeats=3 if binary else 1,
        ours=lambda: load_vectors(path),
        gensim=lambda: KeyedVectors.load_word2vec_format(str(path), binary=binary),
    )


row("load text")(lambda setting: race_loads(setting, binary=False))
row("save text")(lambda setting: race_saves(setting, binary=False))
row("load binary")(lambda setting: race_loads(setting, binary=True))
row("save binary")(lambda setting: race_saves(setting, binary=True))


@row("open and look up")
def open_and_look_up(setting: Setting) -> list[Result]:
    "Each tool's own format, memory-mapped, from the start of a fresh Python process."
    ours, theirs = sample(setting)
    ours.save(our_file := setting.scratch / "vectors.w2v")
    theirs.save(str(their_file := setting.scratch / "vectors.kv"))

    def run(code: str, path: Path) -> None:
        script = f"import sys; path, word = sys.argv[1:]; {code}[word]"
        subprocess.run([sys.executable, "-c", script, path, str(ours.words[-1])], check=True)

    return race(
        repeats=3,
        ours=lambda: run("from word2vec_nb import load_vectors; load_vectors(path)", our_file),
        gensim=lambda: run("from gensim.models import KeyedVectors as K; K.load(path, mmap='r')", their_file),
    )
