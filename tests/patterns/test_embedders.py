import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest

from tests.fake_provider import forget_real_providers
from tests.patterns.world import SIX_THEMES, requests
from tracelake.errors import TracelakeError
from tracelake.models import embedders
from tracelake.models.encoder import Encoder, load_encoder
from tracelake.models.hub import download
from tracelake.patterns.assign import assign
from tracelake.patterns.corrections import merge
from tracelake.settings.patterns import DEFAULT_EMBEDDING_MODEL


class _Handler(BaseHTTPRequestHandler):
    """The real model, projected to 256 dimensions and shifted so that all texts are close, as in E5."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, content = self.server.faults.pop(0) if self.server.faults else (200, None)
        if content is None:
            vectors = load_encoder().encode(body["input"]) @ np.random.default_rng(0).normal(size=(384, 256))
            vectors += 1.5
            content = {"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors.tolist())][::-1]}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    forget_real_providers(monkeypatch)
    monkeypatch.setattr(embedders, "_RETRY_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.faults = [], []
        server.settings = {
            "embedding_url": f"http://127.0.0.1:{server.server_port}/v1",
            "embedding_model": "projected",
            "embedding_api_key": "dummy",
        }
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_another_model_keeps_ids_names_and_corrections(themes, endpoint):
    themes.correct(merge, themes.pattern_of("parcel"), themes.pattern_of("refund"))
    names, ids = themes.names(), [themes.pattern_of(theme) for theme in SIX_THEMES]
    themes.settings["patterns"] = endpoint.settings
    themes.add("new", requests("music")[100:103], day=1)
    themes.do(assign)
    assert themes.pattern_of("new") == themes.pattern_of("music"), "a tick need not wait for the night"
    assert themes.night().scopes == 1
    assert themes.names() == names and [themes.pattern_of(theme) for theme in SIX_THEMES] == ids
    assert {(p["model"], len(p["centroid"])) for p in themes.patterns().values()} == {("projected", 256)}
    sent = [text for *_, body in endpoint.requests for text in body["input"]]
    sent = [text for text in sent if text not in embedders.UNRELATED_TEXTS]
    assert len(sent) == len(set(sent)) == 183


def test_a_model_that_puts_all_texts_close_still_tells_themes_apart(world, endpoint):
    world.settings["patterns"] = endpoint.settings
    world.add_themes(SIX_THEMES)
    world.night()
    assert len({world.pattern_of(theme) for theme in SIX_THEMES}) == 6


def test_safetensors_give_the_vectors_of_the_same_models_onnx_export():
    texts = ["My card was declined", "Réinitialiser le mot de passe", "", "late parcel " * 50]
    same = load_encoder("sentence-transformers/all-MiniLM-L6-v2").encode(texts) * load_encoder().encode(texts)
    assert same.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_an_endpoint_gets_the_key_and_masked_text_and_is_retried(world, endpoint):
    endpoint.faults = [(429, {}), (503, {})]
    world.settings["patterns"] = endpoint.settings
    world.add("mail", ["Write to ada@example.com"] * 12)
    assert world.night().created == 1
    path, key, body = endpoint.requests[-1]
    assert (path, key, body["model"]) == ("/v1/embeddings", "Bearer dummy", "projected")
    assert "ada@" not in body["input"][0]


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ((401, {"error": "secret"}), "answered 401 Unauthorized"),
        ((200, {"data": []}), "one embedding for each"),
        ((200, {"data": [{"index": 0, "embedding": None}]}), "one embedding for each"),
        ((200, {"data": [{"index": 0, "embedding": [None, 1]}]}), "one embedding for each"),
    ],
)
def test_a_failing_endpoint_is_named_and_nothing_is_lost(world, endpoint, fault, problem):
    endpoint.faults = [fault]
    world.settings["patterns"] = endpoint.settings
    world.add("copy", ["Close my account"] * 12)
    with pytest.raises(TracelakeError, match=problem):
        world.night()
    assert world.night().moved == 12


def test_a_model_in_a_folder(world, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (folder / name.removeprefix("onnx/")).symlink_to(download(DEFAULT_EMBEDDING_MODEL, name))
    world.settings["patterns"] = {"embedding_model": str(folder)}
    world.add_themes(["refund", "music"])
    assert world.night().created == 2
    assert set(world.table("embeddings")["model"]) == {str(folder)}


def test_a_download_works_with_a_hub_timeout_of_years(tmp_path):
    code = "import sys; from tracelake.models.hub import download; download(sys.argv[1], 'config.json')"
    variables = {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_CACHE": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", code, DEFAULT_EMBEDDING_MODEL], env=os.environ | variables, check=True
    )
    assert list(tmp_path.rglob("config.json"))


def test_the_first_run_says_that_it_downloads_the_model(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TracelakeError, match="Cannot download"):
        Encoder(DEFAULT_EMBEDDING_MODEL)
    assert "Later runs on this machine reuse it" in capsys.readouterr().err


def test_a_folder_without_a_model_is_named(world, tmp_path):
    world.settings["patterns"] = {"embedding_model": str(tmp_path)}
    world.add("refund", 1)
    with pytest.raises(TracelakeError, match=str(tmp_path)):
        world.night()


def test_a_run_says_when_many_requests_are_not_english(themes):
    themes.add_themes(SIX_THEMES, 30, 32, day=1)
    assert "English" not in str(themes.night().notes)
    wordings = ("Wo bleibt meine Bestellung {}", "Vorrei annullare il mio ordine {}", "请取消我的订单 {}")
    themes.add("foreign", [text.format(number) for text in wordings for number in range(25)], day=2)
    assert "of the requests in default do not look English" in themes.night().notes[0]
