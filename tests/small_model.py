"""A real language model, SmolLM2, behind llama.cpp's OpenAI-compatible server on loopback."""

import json
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from tests.servers import free_ports, program, running, wait_for
from tracelake.models.hub import download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert_to_gguf(target):
    """Writes the published safetensors weights in llama.cpp's format, quantized to 8 bits."""
    import gguf

    config, tokenizer, chat = (
        json.loads(Path(download(MODEL, name)).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in _read_bfloat16(download(MODEL, "model.safetensors")):
        if "q_proj" in name or "k_proj" in name:
            # Rotary embeddings pair a head's two halves in transformers, and neighbours in llama.cpp.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_bfloat16(path):
    content = np.memmap(path, np.uint8, "r")
    start = 8 + int(content[:8].view("<u8")[0])
    for name, tensor in json.loads(bytes(content[8:start])).items():
        if name != "__metadata__":
            first, last = tensor["data_offsets"]
            upper_bits = np.asarray(content[start + first : start + last]).view("<u2").astype(np.uint32)
            yield name, (upper_bits << 16).view(np.float32).reshape(tensor["shape"])


@contextmanager
def serve(folder):
    """Yields the server's base URL."""
    server, weights, [port] = program("llama-server"), folder / "model.gguf", free_ports(1)
    convert_to_gguf(weights)
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --threads 1 --temp 0"
    # Portable builds convert 16-bit floats in software, which makes attention several times slower.
    options += " --cache-type-k f32 --cache-type-v f32 --flash-attn off"
    with running([server, "--model", weights, *options.split()], folder / "llama-server.log"):
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: httpx.get(f"{url}/health", trust_env=False).is_success, "llama-server")
        yield f"{url}/v1"
