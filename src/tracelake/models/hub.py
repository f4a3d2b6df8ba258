"""Model files from Hugging Face."""

_LONGEST_WAIT_SECONDS = 86_400


def download(model: str, name: str) -> str:
    """The file's path in the cache."""
    from huggingface_hub import constants, hf_hub_download

    # People behind a slow mirror set this to years, which overflows in the hub's HTTP client.
    # The variable outranks the `etag_timeout` argument, so it is capped where the hub reads it.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
    return str(hf_hub_download(model, name))
