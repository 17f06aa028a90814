"""Reading a corpus. gensim only counts the words; we also keep every token's id."""

import lzma
from itertools import islice

from gensim.models import Word2Vec
from gensim.models.word2vec import LineSentence
from gensim.utils import simple_preprocess

from bench.harness import Result, Setting, race, row
from word2vec_nb.bundled import shakespeare
from word2vec_nb.ingestion import Corpus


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
    "Cased, punctuated text, which each tool cuts with its own tokeniser."
    texts = lzma.decompress(shakespeare().read_bytes()).decode().splitlines()
    texts *= 1 if setting.quick else 5
    return race(
        ours=lambda: Corpus(texts, workers=setting.workers),
        gensim=lambda: count_with_gensim(corpus_iterable=map(simple_preprocess, texts)),
    )
