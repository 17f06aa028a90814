"""The PyTorch trainer, through the front door."""

import numpy as np
import pytest
import torch

from word2vec_nb import Corpus, Word2Vec
from word2vec_nb.vectors.search import unit

TOPICS, MEMBERS = 8, 10
LOSSES = ["negative", "softmax", "hierarchical"]


def sentences(count, seed=0, prefix="t"):
    "Twelve tokens each: a third are shared by all topics, and the rest come from one."
    rng = np.random.default_rng(seed)
    return [
        [
            f"common{rng.integers(5)}" if rng.random() < 1 / 3 else f"{prefix}{topic}w{rng.integers(MEMBERS)}"
            for _ in range(12)
        ]
        for topic in rng.integers(TOPICS, size=count)
    ]


TOY, SMALL = Corpus(sentences(1000)), Corpus(sentences(150))


def topic_cosines(vectors, prefix="t"):
    "The cosines of words of one topic, and of words of two."
    units = unit(vectors[[f"{prefix}{topic}w{i}" for topic in range(TOPICS) for i in range(MEMBERS)]])
    left, right = np.triu_indices(len(units), 1)
    cosines, same = (units @ units.T)[left, right], left // MEMBERS == right // MEMBERS
    return cosines[same], cosines[~same]


def quick(**options):
    usual = {"engine": "torch", "vector_size": 8, "epochs": 2, "batch_size": 512, "seed": 0, "workers": 1}
    return Word2Vec(**usual | options)


def train(corpus=SMALL, request=None, **options):
    return quick(**options).fit(corpus, progress=False, **request or {})


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_default_options_learn_a_toy_corpus(architecture, loss):
    assert TOY.n_tokens == 12_000
    model = Word2Vec(engine="torch", architecture=architecture, loss=loss, seed=0, workers=1)
    within, between = topic_cosines(model.fit(TOY, progress=False).vectors)
    assert model.history[-1].loss < model.history[0].loss
    assert within.mean() > between.mean() + 0.25
    assert np.mean(within > np.quantile(between, 0.99)) > 0.95


def test_sgd_learns_at_its_default_rate():
    within, between = topic_cosines(train(TOY, optimizer="sgd", batch_size=None, epochs=2).vectors)
    assert np.mean(within > np.quantile(between, 0.99)) > 0.95


@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
@pytest.mark.parametrize("direction", ["both", "forward"])
def test_both_engines_see_the_same_examples_and_loss(architecture, direction):
    "Hierarchical softmax over fixed windows leaves nothing to chance."
    options = {"architecture": architecture, "direction": direction, "loss": "hierarchical", "sample": 0}
    options |= {"shrink_windows": False}
    ours, fast = train(**options), train(**options, engine="auto", batch_size=None)
    assert ours.history[0].examples == fast.history[0].examples
    before = ours.held_out_loss(SMALL)
    ours.state.inputs[:], ours.state.outputs[:] = fast.state.inputs, fast.state.outputs
    assert ours.held_out_loss(SMALL) == pytest.approx(fast.held_out_loss(SMALL), rel=1e-3)
    assert ours.held_out_loss(SMALL) != before


def test_a_seed_repeats_and_leaves_torch_as_it_was():
    before = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (train(seed=seed, workers=2, steps_per_epoch=2) for seed in (1, 1, 2))
    assert first.state.inputs.tobytes() == again.state.inputs.tobytes() != other.state.inputs.tobytes()
    assert first.history[-1].loss == again.history[-1].loss
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()


def test_validation_changes_nothing():
    request = {"validation": sentences(30, seed=1)}
    assert np.array_equal(train(max_norm=0.5).state.inputs, train(request=request, max_norm=0.5).state.inputs)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("architecture", ["skipgram", "cbow"])
def test_two_words_in_batches_of_one(architecture, loss):
    options = {"architecture": architecture, "loss": loss, "min_count": 1, "sample": 0, "batch_size": 1}
    model = train([["a", "b"]], **options)
    assert [epoch.examples for epoch in model.history] == [2, 2]
    assert np.isfinite(model.state.inputs).all() and model.state.outputs.any()


def test_steps_limit_an_epoch_and_validation():
    request = {"validation": SMALL}
    whole, cut = (train(request=request, steps_per_epoch=3, validation_steps=steps) for steps in (None, 1))
    assert all(2 * 512 < epoch.examples <= 3 * 512 for epoch in cut.history)
    assert cut.history[-1].loss == whole.history[-1].loss
    assert cut.history[-1].validation_loss != whole.history[-1].validation_loss


@pytest.mark.parametrize("loss", LOSSES)
def test_max_norm_and_weight_decay_shorten_vectors(loss):
    free, limited, decayed = (
        np.linalg.norm(train(loss=loss, **options).state.inputs, axis=1)
        for options in ({}, {"max_norm": 0.5}, {"weight_decay": 10})
    )
    assert limited.max() <= 0.5 + 1e-6 < free.max()
    assert decayed.mean() < 0.8 * free.mean()


def test_early_stopping_keeps_the_best_epoch():
    rng, tables = np.random.default_rng(0), []
    noise = rng.integers(60, size=(100, 12))  # there is nothing to learn, only to memorise
    request = {"validation": 0.3, "callbacks": [lambda model, _: tables.append(model.state.inputs.copy())]}
    model = train(noise.tolist(), request, epochs=100, patience=2, vector_size=16, learning_rate=0.1)
    best = np.argmin([epoch.validation_loss for epoch in model.history])
    assert len(model.history) == best + 3 < 100
    assert np.array_equal(model.state.inputs, tables[best])


def test_a_callback_sees_current_vectors_and_can_stop():
    seen = {}

    def watch(model, epoch):
        seen[epoch.epoch] = model.vectors
        return epoch.epoch == 2

    model = train(request={"callbacks": [watch]}, epochs=9)
    assert list(seen) == [1, 2] and len(model.history) == 2
    assert np.array_equal(seen[2].matrix, model.vectors.matrix)
    assert not np.array_equal(seen[1].matrix, seen[2].matrix)


@pytest.mark.parametrize(
    "options", [{}, {"architecture": "cbow", "weight_decay": 1}, {"loss": "softmax", "optimizer": "sgd"}]
)
def test_frozen_rows_stay_exactly(options):
    start = train().vectors
    frozen, free = start.words[:20], start.words[20:]
    vectors = train(request={"start": start, "freeze": frozen}, **options).vectors
    assert vectors[frozen].tobytes() == start[frozen].tobytes()
    assert (vectors[free] != start[free]).any(axis=1).all()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loaded_model_learns_new_words(loss, tmp_path):
    train(loss=loss, epochs=4, learning_rate=0.05).save(tmp_path / "model.w2v")
    model = Word2Vec.load(tmp_path / "model.w2v")
    old = model.vectors
    model.update(sentences(300, seed=1, prefix="new"), freeze=True, progress=False)
    assert model.vectors.words[: len(old)] == old.words and len(model.joined) == TOPICS * MEMBERS
    assert np.array_equal(model.vectors[old.words], old.matrix)
    assert [epoch.epoch for epoch in model.history] == list(range(1, 9))
    within, between = topic_cosines(model.vectors, "new")
    assert within.mean() > between.mean() + 0.25


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_divergence_stops_with_advice(optimizer, loss):
    model, threads = quick(loss=loss, optimizer=optimizer, learning_rate=10), torch.get_num_threads()
    with pytest.raises(FloatingPointError, match="Try a lower rate"):
        model.fit(SMALL, progress=False)
    assert not model.history and torch.get_num_threads() == threads


def test_a_batch_too_large_for_memory_is_refused():
    words = np.arange(300_000).reshape(-1, 100).tolist()
    with pytest.raises(MemoryError, match="Lower batch_size"):
        train(words, loss="softmax", min_count=1, batch_size=10**7, device="cpu")
