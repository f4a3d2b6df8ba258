"""Default BERTopic on files of traces. For each, prints a line of JSON with every conversation's topic.

The other pattern benchmarks run this with a Python that has `bertopic`, so it imports nothing of ours.
"""

import argparse
import json
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument(
        "--also-whole", action="store_true", help="cluster all of a user's messages too, not only the first"
    )
    arguments = parser.parse_args()
    from bertopic import BERTopic

    for file in arguments.files:
        messages: dict[str, list[str]] = {}
        for trace in map(json.loads, file.read_bytes().splitlines()):
            if trace["type"] == "user_message":
                messages.setdefault(trace["sessionId"], []).append(trace["response"]["text"])
        documents = {"first": [texts[0] for texts in messages.values()]}
        if arguments.also_whole and any(texts[1:] for texts in messages.values()):
            documents["whole"] = [" ".join(texts) for texts in messages.values()]
        found = {}
        for kind, texts in documents.items():
            topics, _ = BERTopic().fit_transform(texts)
            found[kind] = {id: str(topic) for id, topic in zip(messages, topics, strict=True) if topic >= 0}
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
