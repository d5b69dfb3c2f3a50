"""From a SmolLM2 checkpoint to an 8-bit GGUF file, one tensor in memory at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray

CHECKPOINT_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_Q8 = gguf.GGMLQuantizationType.Q8_0


def convert(checkpoint: Path, target: Path, name: str, chat_template: str) -> None:
    config_path, tokenizer_path, weights_path = (checkpoint / file for file in CHECKPOINT_FILES)
    config = json.loads(config_path.read_bytes())
    out = gguf.GGUFWriter(target, "llama")
    out.add_name(name)
    out.add_license("apache-2.0")
    out.add_sampling_temp(0.0)  # so small a model garbles its calls when it samples
    out.add_chat_template(chat_template)
    _add_shape(out, config)
    _add_tokenizer(out, config, json.loads(tokenizer_path.read_bytes()))
    try:
        _write(out, config, dict(_stored_tensors(weights_path)))
    finally:
        out.close()


def _add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kind = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kind.CONTROL if token in special else kind.NORMAL for token in tokens])
    out.add_token_merges(merges)
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def _stored_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """The bfloat16 tensors of a safetensors file, as raw bits, since NumPy has no such type."""
    data = np.memmap(path, mode="r")
    body = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, info in json.loads(data[8:body].tobytes()).items():
        if name != "__metadata__":
            start, end = info["data_offsets"]
            yield name, data[body + start : body + end].view(np.uint16).reshape(info["shape"])


def _write(
    out: gguf.GGUFWriter, config: dict[str, Any], tensors: dict[str, NDArray[np.uint16]]
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kinds = {1: gguf.GGMLQuantizationType.F32, 2: _Q8}
    for name, bits in tensors.items():
        kind = kinds[bits.ndim]
        block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = bits.size // block_values * block_bytes
        new_name = names.get_name(name, try_suffixes=(".weight",)) or name
        out.add_tensor_info(new_name, bits.shape, np.dtype(np.float32), size, kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_ti_data_to_file()
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    progress = tqdm(tensors.items(), unit="tensor", disable=None)  # type: ignore[no-untyped-call]
    for name, bits in progress:
        weights = (bits.astype(np.uint32) << 16).view(np.float32)
        if heads := rotated.get(name.split(".")[-2]):
            # GGUF pairs neighbouring rotary dimensions; the checkpoint keeps them in two halves.
            halves = weights.reshape(heads, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        out.write_tensor_data(gguf.quantize(weights, kinds[bits.ndim]))
