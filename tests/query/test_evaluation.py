import json

import polars as pl
import pytest
from typer.testing import CliRunner

from tests.support import Pipeline, agent, error, user
from tracelake.cli.main import app
from tracelake.errors import TracelakeError
from tracelake.lake import Lake
from tracelake.lake.tables.patterns import PATTERN_ASSIGNMENTS
from tracelake.query.evaluation import evaluate, score_clustering, score_detection
from tracelake.query.label_file import read_labels
from tracelake.query.scope import Scope

LABELS = """session_id,success,user_annoyed,intent,no_action_expected
fine,1,0,hours,0
relapsed,0,1,refund,0
silent,0,0,refund,0
idle,1,,,1
open,1,0,hours,0
unknown,1,0,hours,0
"""


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    pipeline = Pipeline(tmp_path_factory.mktemp("evaluation"))
    hours, answer = "When do you open on Sundays?", "We open at ten on Sundays."
    pipeline.drop(
        [
            *(user(hours, name) for name in ("fine", "idle", "twin")),
            agent(answer, "fine", 1),
            user("Please refund my order, you useless idiots. This is ridiculous.", "relapsed"),
            error("Request timed out", "relapsed", 1),
            user(hours, "relapsed", 7_200),
            agent(answer, "relapsed", 7_201),
            user("Please refund my order.", "silent"),
            user(hours, "open", 60 * 86_400),
            user(hours, "twin", metadata={"project": "other"}),
        ]
    )
    pipeline.observe()
    intents = pipeline.table("observations").filter(pl.col("conversation_id") != "silent", lens="user_intent")
    placed = intents.with_columns(pattern_id=pl.col("topic").str.contains("Sundays").cast(pl.String))
    placed = placed.with_columns(
        matched_pattern_id="pattern_id", method=None, score=None, run_id=None, assigned_at=None
    )
    pipeline.do(lambda run: run.lake.transact(lambda tx: tx.upsert(PATTERN_ASSIGNMENTS, placed)))
    return pipeline.lake


@pytest.fixture
def labels(tmp_path):
    def write(content):
        (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "labels.csv"

    return write


def run(lake, path, *options):
    result = CliRunner().invoke(app, ["evaluate", "--lake", str(lake), "--labels", str(path), *options])
    assert result.exit_code == 0, result.exception
    return result.stdout


def test_a_lake_is_scored_by_each_conversations_worst_verdict(lake, labels):
    scores = json.loads(run(lake, labels(LABELS), "--json"))
    assert [scores[name] for name in ("labelled", "not_in_lake", "not_analysed", "no_action_expected")] == [
        6,
        1,
        1,
        1,
    ]
    outcome = scores["outcome"]
    assert [outcome[name] for name in ("conversations", "auroc", "precision", "recall")] == [3, 1, 1, 0.5]
    assert scores["sentiment"]["auroc"] == 1
    assert scores["intent"]["unassigned"] == 1


def test_the_report_says_what_it_left_out(lake, labels):
    report = run(lake, labels(LABELS))
    assert "Scored 4 of 6 labelled conversations." in report
    assert "Left out: 1 not analysed." in report
    assert "AUROC 1.000  precision 1.000  recall 0.500" in report


def test_an_id_in_two_projects_must_be_narrowed(lake, labels):
    snapshot, plain = Lake(lake).published(), read_labels(labels("session_id,success\ntwin,1\n"))
    with pytest.raises(TracelakeError, match="default/default and default/other"):
        evaluate(snapshot, Scope(), plain)
    assert evaluate(snapshot, Scope(project="other"), plain).outcome.auroc is None
    placed = read_labels(labels("session_id,project,success\ntwin,other,1\ntwin,default,0\n"))
    assert evaluate(snapshot, Scope(), placed).outcome.conversations == 2


def test_labels_for_another_lake_are_an_error(lake, labels):
    with pytest.raises(TracelakeError, match="None of the 1 labelled conversations is in the lake"):
        evaluate(Lake(lake).published(), Scope(), read_labels(labels("session_id,success\nx,1\n")))


def test_detection_figures_match_a_count_by_hand():
    found = score_detection(
        pl.Series([-0.9, -0.7, 0.0, 0.0, 0.9]), pl.Series([True, False, True, False, False])
    )
    assert found.auroc == pytest.approx((3 + 1.5) / 6)
    assert (found.precision, found.recall) == (0.5, 0.5)
    assert found.calibration_error == pytest.approx((0.7 + 2 * 0.1) / 3)


def test_clustering_matches_one_to_one_and_counts_the_unassigned_wrong():
    found = score_clustering(pl.Series(["p", "p", "q", "r", None, None]), pl.Series(list("aaabcc")))
    assert (found.accuracy, found.patterns, found.unassigned) == (0.5, 3, 2)
    assert found.ari == pytest.approx((1 - 4 / 15) / (2.5 - 4 / 15))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffsession_id,success,satisfaction\r\n007,1,4.5\r\n\r\n",
        "My labels\n\nSession ID;Success;Satisfaction;\n007; TRUE ;4,5;\n;;;\n",
        'conversation_id\tsuccess\tsatisfaction\tnote\n"007"\tyes\t4.5\tx\n007\t1.0\t4.5\ty\n',
    ],
)
def test_labels_read_the_same_however_they_were_saved(labels, saved):
    rows = read_labels(labels(saved)).select("conversation_id", "success", "satisfaction").rows()
    assert rows == [("007", True, 4.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,success\na,1\n", "no `session_id` column"),
        ("session_id,note\na,1\n", "nothing to score"),
        ("session_id,success\na,1\nb,maybe\n", "line 3: `success` must be 1 or 0"),
        ("session_id,success\na,1\na,0\n", "line 3: this conversation has other labels"),
        ("session_id,intent\na,pay,bill\n", "line 2 has 3 cells"),
        ('session_id,intent\na,"pay\nb,bill\n', "not valid CSV"),
        ("session_id,success\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_labels_get_an_error_that_names_the_cause(labels, content, message):
    with pytest.raises(TracelakeError, match=message):
        read_labels(labels(content))
