"""Reading a corpus. gensim only counts the words; we also keep every token's id."""

import lzma
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import psutil
from gensim.models import Word2Vec
from gensim.models.word2vec import LineSentence
from gensim.utils import simple_preprocess

from bench.harness import Result, Setting, race, row
from word2vec_nb import Corpus


def count_with_gensim(**source) -> None:
    "The counting pass of `build_vocab`, without the pruning and the tables that follow it."
    Word2Vec().scan_vocab(**source)


@row("read a text file")
def read_file(setting: Setting) -> list[Result]:
    return race(
        1 if setting.quick else 3,
        ours=lambda: Corpus(setting.corpus, workers=setting.workers),
        gensim=lambda: count_with_gensim(corpus_file=str(setting.corpus)),
    )


@row("read token lists")
def read_token_lists(setting: Setting) -> list[Result]:
    sentences = list(islice(LineSentence(str(setting.corpus)), 5_000 if setting.quick else 100_000))
    return race(
        1 if setting.quick else 3,
        ours=lambda: Corpus(sentences, workers=setting.workers),
        gensim=lambda: count_with_gensim(corpus_iterable=sentences),
    )


@row("read raw text")
def read_raw_text(setting: Setting) -> list[Result]:
    "Cased, punctuated text, which each tool cuts with its own tokeniser. The notes compare our two rates."
    raw, read = setting.scratch / "raw.txt", partial(Corpus, workers=setting.workers)
    with (lzma.open if setting.raw.suffix == ".xz" else open)(setting.raw, "rb") as source:
        raw.write_bytes(b"".join(islice(source, 5_000 if setting.quick else None)))
    ours, clean = race(1 if setting.quick else 5, ours=lambda: read(raw), clean=lambda: read(setting.corpus))
    for unit, size in (
        ("bytes", lambda path: path.stat().st_size),
        ("tokens", lambda path: read(path).n_tokens),
    ):
        rates = size(raw) / ours.seconds, size(setting.corpus) / clean.seconds
        ours.notes[f"share of the main corpus's {unit} a second"] = rates[0] / rates[1]
    with raw.open(encoding="utf-8") as lines:
        return [ours, *race(gensim=lambda: count_with_gensim(corpus_iterable=map(simple_preprocess, lines)))]


READ_AND_TIME = """
import sys, time
from word2vec_nb import Corpus
began = time.perf_counter()
corpus = Corpus(sys.argv[1], workers=int(sys.argv[2]))
print(time.perf_counter() - began, corpus.n_tokens)
"""


def read_in_a_process(name: str, path: Path, workers: int) -> Result:
    "Private memory leaves out mapped files, where the system tells them apart. It is read 50 times a second."
    peak = 0
    with psutil.Popen(
        [sys.executable, "-c", READ_AND_TIME, path, str(workers)], stdout=subprocess.PIPE
    ) as job:
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = job.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
        seconds, tokens = map(float, job.stdout.read().split())
    return Result(name, seconds, {"million tokens": tokens / 1e6, "peak private MB": peak / 1e6})


@row("read ten times the text")
def read_at_scale(setting: Setting) -> list[Result]:
    "The corpus, ten copies of it, and those on one line. The copies add tokens but no words."
    text, large = setting.corpus.read_bytes() + b"\n", setting.scratch / "large.txt"
    results = [read_in_a_process("ours", setting.corpus, setting.workers)]
    for name, copy in ("ours, ten copies", text), ("ours, ten copies on one line", text.replace(b"\n", b" ")):
        with large.open("wb") as file:
            file.writelines([copy] * 10)
        results.append(read_in_a_process(name, large, setting.workers))
    large.unlink()
    return results
