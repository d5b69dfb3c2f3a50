"""A SmolLM2 checkpoint with random weights, small enough to convert and serve in a second."""

import json

import gguf
import numpy as np

from dexter.extensions.local import convert, starter

WIDTH, HEADS, KEY_HEADS = 64, 2, 1
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def weights():
    """Float32 values by name, which bfloat16 holds exactly."""
    keys = WIDTH // HEADS * KEY_HEADS
    shapes = {
        "embed_tokens": (len(_tokens()), WIDTH),
        "norm": (WIDTH,),
        "layers.0.input_layernorm": (WIDTH,),
        "layers.0.post_attention_layernorm": (WIDTH,),
        **{f"layers.0.self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qo"},
        **{f"layers.0.self_attn.{name}_proj": (keys, WIDTH) for name in "kv"},
        **{f"layers.0.mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")},
    }
    random = np.random.default_rng(1)
    return {
        f"model.{name}.weight": random.integers(-64, 64, shape).astype(np.float32) / 64
        for name, shape in shapes.items()
    }


def checkpoint(window=4096):
    """The content of each file, by name."""
    config = {
        "num_hidden_layers": 1,
        "max_position_embeddings": window,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "rope_theta": 10_000,
        "rms_norm_eps": 1e-5,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "added_tokens": [{"content": token} for token in SPECIAL],
        "model": {"vocab": {token: n for n, token in enumerate(_tokens())}, "merges": ["h i"]},
    }
    index, body = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights().items():
        data = (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        offsets = [len(body), len(body) + len(data)]
        index[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        body += data
    head = json.dumps(index).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": len(head).to_bytes(8, "little") + head + body,
    }


def build(target, window=4096):
    """Write it as a GGUF file, through Dexter's converter."""
    folder = target.with_suffix(".checkpoint")
    folder.mkdir()
    for name, content in checkpoint(window).items():
        (folder / name).write_bytes(content)
    convert.convert(folder, target, "tiny", starter.TEMPLATE.read_text())
    return target


def split(model, folder, name):
    """The same model in two parts."""
    reader = gguf.GGUFReader(model)
    half = -(-len(reader.tensors) // 2)
    out = gguf.GGUFWriter(folder / f"{name}.gguf", "llama", split_max_tensors=half)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            out.add_key_value(key, field.contents(), *field.types)
    for tensor in reader.tensors:
        out.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return sorted(folder.glob(f"{name}-*-of-*.gguf"))


def _tokens():
    """One for each byte, spelt as GPT-2 spells it, and one merged pair."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [*SPECIAL, *map(chr, [*plain, *range(256, 512 - len(plain))]), "hi"]
