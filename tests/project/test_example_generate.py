import importlib

import pytest
import torch

from ops.sampling.language_model import require_distilgpt2

PROMPT = "The best way to learn a language is"


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ([], {"do_sample": True, "temperature": 0.8, "top_k": 0, "top_p": 0.9}),
        (["--temperature", "0"], {"do_sample": False}),
    ],
    ids=["nucleus", "greedy"],
)
def test_writes_what_hugging_faces_own_sampling_writes(options, settings, capsys):
    model, tokenizer = require_distilgpt2()
    importlib.import_module("generate_text").main([PROMPT, "--tokens", "8", *options])
    text = capsys.readouterr().out
    torch.manual_seed(0)
    ids = model.generate(**tokenizer(PROMPT, return_tensors="pt"), max_new_tokens=8, **settings)
    assert text == tokenizer.decode(ids[0], skip_special_tokens=True) + "\n"
    assert len(text.split()) > len(PROMPT.split())
