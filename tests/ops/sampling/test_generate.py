"""`hf.fuse`: at one seed, `generate` gives the tokens that it gives without it."""

import copy
import pickle
import weakref

import pytest
import torch

import ascend_ragged
from pyg.compare import Calls

from .language_model import require_distilgpt2, require_transformers

pytestmark = pytest.mark.filterwarnings("ignore")
PROMPT = torch.tensor([[5, 9, 7, 5, 9, 7, 5, 9]])


def tiny_model(dtype=torch.float32):
    transformers = require_transformers()
    config = transformers.GPT2Config(
        vocab_size=2000, n_embd=16, n_layer=1, n_head=1, initializer_range=0.5, eos_token_id=0
    )
    return transformers.GPT2LMHeadModel(config).to(dtype).eval()


def generated(model, prompt=PROMPT, **options):
    torch.manual_seed(3)
    shown = {"return_dict_in_generate": True, "output_scores": True}
    return model.generate(prompt, **{"do_sample": True, "max_new_tokens": 12} | shown | options)


OPTIONS = {
    "the default top-k": {},
    "all four": {"temperature": 0.7, "top_k": 300, "top_p": 0.9, "min_p": 0.01},
    "beams": {"num_beams": 3, "num_return_sequences": 2, "top_p": 0.2, "temperature": 0.6},
    "several sequences": {"num_return_sequences": 4, "top_k": 0, "top_p": 0.95},
    "prompt lookup": {"prompt_lookup_num_tokens": 3, "top_k": 0, "top_p": 0.9},
    "others around": {"repetition_penalty": 1.5, "top_p": 0.9, "typical_p": 0.8},
    "another in between": {"temperature": 1.3, "top_h": 0.9, "top_p": 0.9},
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])  # The second has many ties.
@pytest.mark.parametrize("name", OPTIONS)
def test_the_same_tokens_and_scores(name, dtype):
    model = tiny_model(dtype)
    expected = generated(model, **OPTIONS[name])
    assert ascend_ragged.hf.fuse(model) is model
    with Calls() as calls:
        actual = generated(model, **OPTIONS[name])
    assert any("filter" in op for op in calls.ours)
    assert torch.equal(actual.sequences, expected.sequences)
    torch.testing.assert_close(actual.scores, expected.scores, rtol=0, atol=0)


def test_a_real_model_whose_config_has_min_p():
    model, tokenizer = require_distilgpt2()
    model, prompt = copy.deepcopy(model), tokenizer("Once upon a", return_tensors="pt").input_ids
    model.generation_config.min_p = 0.1
    options = {"temperature": 1.5, "top_k": 0, "top_p": 0.95, "max_new_tokens": 6}
    expected = generated(model, prompt, **options)
    actual = generated(ascend_ragged.hf.fuse(model), prompt, **options)
    assert torch.equal(actual.sequences, expected.sequences)
    torch.testing.assert_close(actual.scores, expected.scores, rtol=0, atol=0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_stays_fused_and_a_deleted_model_is_freed(duplicate):
    (model,) = ascend_ragged.hf.fuse(torch.nn.ModuleList([tiny_model()]))
    twin, alive = duplicate(model), weakref.ref(model)
    del model
    assert alive() is None
    with Calls() as calls:
        generated(twin)
    assert calls.ours


def test_a_model_that_cannot_generate_is_refused():
    require_transformers()
    with pytest.raises(TypeError, match=r"hf\.fuse: model is a Linear, expected one that has gen"):
        ascend_ragged.hf.fuse(torch.nn.Linear(1, 1))
