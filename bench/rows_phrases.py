"""Learning phrases from a file and joining them throughout it."""

from gensim.models.phrases import Phrases
from gensim.models.word2vec import LineSentence

from bench.harness import Result, Setting, race, row
from word2vec_nb import Corpus

MATCHED = {"scoring": "npmi", "threshold": 0.6, "min_count": 5}


@row("phrases")
def learn_and_apply(setting: Setting) -> list[Result]:
    "One round. The notes show that both tools did the same work."
    found = {}

    def ours() -> None:
        plain = Corpus(setting.corpus, tokenizer="whitespace", workers=setting.workers)
        corpus = plain.with_phrases(rounds=1, workers=setting.workers, **MATCHED)
        found["ours"] = {"phrases": len(corpus.phrases), "joins": plain.n_tokens - corpus.n_tokens}

    def gensim() -> None:
        sentences = LineSentence(str(setting.corpus))
        learnt = Phrases(sentences, **MATCHED)
        frozen = learnt.freeze()
        left = sum(map(len, frozen[sentences]))
        found["gensim"] = {"phrases": len(frozen.phrasegrams), "joins": learnt.corpus_word_count - left}

    return [Result(run.tool, run.seconds, found[run.tool]) for run in race(ours=ours, gensim=gensim)]
