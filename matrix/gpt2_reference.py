"""Save the logits that Transformers gives for the prompt of examples/gpt2.py, to the named file."""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer, FlaxGPT2LMHeadModel

NAME, PROMPT = "distilbert/distilgpt2", "The capital of the moon is"

if __name__ == "__main__":
    for file in ("config.json", "model.safetensors"):
        folder = Path(hf_hub_download(NAME, file)).parent
    model = FlaxGPT2LMHeadModel.from_pretrained(folder)
    tokens = AutoTokenizer.from_pretrained(NAME)(PROMPT, return_tensors="np").input_ids
    np.save(sys.argv[1], model(tokens).logits[0])
