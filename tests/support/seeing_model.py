"""SmolVLM-256M (Apache-2.0, by Hugging Face) as a GGUF model and its projector, to try images on
real servers. Run as a program, it builds both in the home and prints their paths."""

import json

import gguf
import numpy as np

from dexter.extensions.local import convert, hub
from dexter.system.paths import Place

REPO = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEMPLATE = (
    "<|im_start|>{% for m in messages if m.role != 'system' %}"
    "{{ m.role | capitalize }}: {{ m.content }}<end_of_utterance>\n{% endfor %}Assistant:"
)
_TEXT = "model.text_model."


def build(checkpoint, model, projector):
    config = json.loads((checkpoint / "config.json").read_bytes())
    tensors = dict(convert._stored_tensors(checkpoint / "model.safetensors"))
    seeing = {n: t for n, t in tensors.items() if not n.startswith((_TEXT, "lm_head"))}
    writing = {n.replace(_TEXT, "model."): t for n, t in tensors.items() if n not in seeing}
    _write_projector(projector, config, seeing)
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    vocabulary |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    merges[:] = (pair if isinstance(pair, str) else " ".join(pair) for pair in merges)
    text = config["text_config"] | {"eos_token_id": vocabulary["<end_of_utterance>"]}
    out = gguf.GGUFWriter(model, "llama")
    out.add_chat_template(TEMPLATE)
    convert._add_shape(out, text)
    convert._add_tokenizer(out, text, tokenizer)
    convert._write(out, text, writing)
    out.close()


def _write_projector(path, config, tensors):
    vision, out = config["vision_config"], gguf.GGUFWriter(path, "clip")
    out.add_type(gguf.GGUFType.MMPROJ)
    out.add_clip_has_vision_encoder(True)
    out.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    out.add_vision_projection_dim(config["text_config"]["hidden_size"])
    out.add_vision_projector_scale_factor(config["scale_factor"])
    out.add_vision_image_size(vision["image_size"])
    out.add_vision_preproc_image_size(vision["image_size"])  # one tile, which is quick
    out.add_vision_patch_size(vision["patch_size"])
    out.add_vision_embedding_length(vision["hidden_size"])
    out.add_vision_feed_forward_length(vision["intermediate_size"])
    out.add_vision_block_count(vision["num_hidden_layers"])
    out.add_vision_head_count(vision["num_attention_heads"])
    out.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    out.add_vision_image_mean([0.5] * 3)
    out.add_vision_image_std([0.5] * 3)
    out.add_vision_use_gelu(True)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, vision["num_hidden_layers"])
    for name, bits in tensors.items():
        weights = (bits.astype(np.uint32) << 16).view(np.float32)
        out.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), weights)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    folder = Place.LOCAL_MODELS.path / "seeing"
    files = folder / "model.gguf", folder / "projector.gguf"
    if not (folder / "built").exists():
        hub.download(REPO, convert.CHECKPOINT_FILES, "main", print, folder, 3)
        build(folder, *files)
        (folder / "built").touch()
    print(*files, sep="\n")
