"""Save the logits that Transformers gives for the prompt of examples/gpt2.py, to the named file."""

import sys

import numpy as np
from transformers import AutoTokenizer, FlaxGPT2LMHeadModel

NAME, PROMPT = "distilbert/distilgpt2", "The capital of the moon is"

if __name__ == "__main__":
    model = FlaxGPT2LMHeadModel.from_pretrained(NAME, use_safetensors=True)
    tokens = AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="np").input_ids
    np.save(sys.argv[1], model(tokens).logits[0])
