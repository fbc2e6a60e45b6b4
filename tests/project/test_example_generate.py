import importlib
from dataclasses import replace

import pytest

from ops.sampling.language_model import require_distilgpt2


@pytest.fixture
def example():
    require_distilgpt2()
    return importlib.import_module("generate_text")


def test_a_reply_does_not_depend_on_its_batch(example):
    def decode(*requests):
        return example.decode(*require_distilgpt2(), requests, steps=8)

    together = decode(*example.REQUESTS)
    failing = replace(example.REQUESTS[0], top_p=7)
    *reversed_order, failed = decode(*example.REQUESTS[::-1], failing)
    assert failed.tokens == []
    for request, reply, moved in zip(example.REQUESTS, together, reversed_order[::-1], strict=True):
        assert len(reply.tokens) == 8
        for other in (moved, *decode(request)):
            assert other.tokens == reply.tokens
            # The model's own products round differently in another batch.
            assert other.logprobs == pytest.approx(reply.logprobs, abs=1e-3)
            assert other.alternatives == [
                pytest.approx(best, abs=1e-3) for best in reply.alternatives
            ]


def test_greedy_text_is_hugging_faces_and_a_penalty_changes_it(example):
    model, tokenizer = require_distilgpt2()
    greedy = example.Request("One, two, one, two, one,", temperature=0)
    plain, penalised = example.decode(
        model, tokenizer, [greedy, replace(greedy, presence_penalty=50)], 6
    )
    ids = model.generate(**tokenizer(greedy.prompt, return_tensors="pt"), max_new_tokens=6)
    assert plain.tokens == ids[0, -6:].tolist()
    assert len(set(plain.tokens)) < len(set(penalised.tokens)) == 6


def test_prints_a_line_for_each_prompt(example, capsys):
    example.main(["Good morning", "Good night", "--tokens", "2"])
    assert ["Good " in line for line in capsys.readouterr().out.splitlines()] == [True] * 2
