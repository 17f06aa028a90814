"""The command line, timed from outside, so with Python's start and every import."""

import os
import subprocess
import sys
from functools import partial

from bench.harness import Result, Setting, race, row

GENSIM_SIMILAR = """
import sys
from gensim.models import KeyedVectors
print(KeyedVectors.load(sys.argv[1], mmap="r").most_similar("the"))
"""


def python(*arguments: object, **environment: str) -> None:
    subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, env=os.environ | environment
    )


command = partial(python, "-m", "word2vec_nb")


@row("command: --help")
def start_up(_: Setting) -> list[Result]:
    return race(5, ours=lambda: command("--help"))


@row("command: train on Shakespeare")
def train(setting: Setting) -> list[Result]:
    job = partial(command, "train", "-o", setting.scratch / "bard.w2v", "--workers", setting.workers)
    first = partial(job, NUMBA_CACHE_DIR=str(setting.scratch / "command cache"))
    return [*race(3, ours=job), *race(**{"ours, first run": first})]


@row("command: similar")
def similar(setting: Setting) -> list[Result]:
    from gensim.models import KeyedVectors

    model, text, pickled = (setting.scratch / f"similar.{suffix}" for suffix in ("w2v", "bin", "kv"))
    command("train", setting.corpus, "--epochs", 1, "-o", model)
    command("convert", model, text)
    KeyedVectors.load_word2vec_format(text, binary=True).save(str(pickled))
    return race(
        5, ours=lambda: command("similar", model, "the"), gensim=lambda: python("-c", GENSIM_SIMILAR, pickled)
    )
