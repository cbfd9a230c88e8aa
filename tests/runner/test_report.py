from pathlib import Path

import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure

from rcrc_keras.errors import InputError
from rcrc_keras.experiments.resumable import resumable_table
from rcrc_keras.report import (
    Claim,
    save_claims,
    save_evidence,
    save_figure,
    save_table,
    verdict,
    write_report,
)
from rcrc_keras.runner.record import new_record, write_record

ROOT = Path(__file__).parents[2]


def experiment(folder, status, reason=""):
    folder.mkdir()
    save_claims([Claim("RCRC", f"claim of {folder.name}", 901, "903 ± 4", verdict(True))], folder)
    save_table(pd.DataFrame({"score": [903.0]}), folder, "scores")
    save_evidence("Why *so*", "One run.", pd.DataFrame({"cause": [f"<b> in {folder.name}"]}), folder)
    save_figure(Figure(figsize=(1, 1)), folder, "learning curve")
    ending = {"status": status, "reason": reason, "files": sorted(path.name for path in folder.iterdir())}
    write_record(folder, new_record({}).model_copy(update=ending))


def test_text_stays_text(tmp_path):
    table = pd.DataFrame({"id": ["007", "1e3"], "note": ["a|b\n<b>*c*", "=SUM(A1)"], "x": [1 / 3, None]})
    save_table(table, tmp_path, "t")
    rows = [" ".join(line.split()) for line in (tmp_path / "t.md").read_text().splitlines()[2:]]
    assert rows == [r"| 007 | a\|b \<b>\*c\* | 0.3333 |", "| 1e3 | =SUM(A1) | |"]
    saved = pd.read_csv(tmp_path / "t.csv", dtype={"id": str})
    assert saved["note"].tolist() == ["a|b\n<b>*c*", "'=SUM(A1)"]
    assert saved["x"][0] == 1 / 3


def test_no_text_becomes_a_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["+A1", "-2+3", "@x", "\t=1", " =1", "'=1"]
    save_table(pd.DataFrame({"=x": texts, "n": -1.5}), tmp_path, "t")
    assert (tmp_path / "t.csv").read_text().splitlines() == ["'=x,n", *(f"'{text},-1.5" for text in texts)]


def test_a_resumed_table_is_the_one_that_was_saved(tmp_path):
    jobs, computed = [{"-name": name, "c": 0.1 + 0.2} for name in ("-reservoir", "'+a", "None")], []

    def compute(job):
        computed.append(job)
        return pd.DataFrame({"note": ["=1"], "score": [-1 / 3]})

    first, again = (resumable_table(jobs, compute, tmp_path, "t") for _ in range(2))
    assert computed == jobs
    pd.testing.assert_frame_equal(first, again, check_exact=True)


def test_a_meaningful_index_becomes_a_column(tmp_path):
    save_table(pd.DataFrame({"model": ["dense"], "score": [1]}).set_index("model"), tmp_path, "t")
    assert (tmp_path / "t.csv").read_text() == "model,score\ndense,1\n"


def test_only_complete_experiments_contribute(tmp_path):
    experiment(tmp_path / "whole", "complete")
    experiment(tmp_path / "killed", "incomplete")
    experiment(tmp_path / "mnist", "skipped", "No data.")
    experiment(tmp_path / "pruned", "complete")
    (tmp_path / "pruned" / "scores.csv").unlink()
    (tmp_path / "a-training-run").mkdir()
    page = " ".join(write_report(tmp_path).read_text(encoding="utf-8").split())
    assert "| claim of whole | 901 | 903 ± 4 | reproduced |" in page
    assert page.count("claim of") == page.count(r"\<b> in") == 1
    assert page.index("claim of") < page.index(r"### Why \*so\*") < page.index("## Experiments")
    assert "![learning curve.png](whole/learning%20curve.png)" in page
    assert "(whole/scores.md)" in page
    for row in ("| killed | incomplete |", "| pruned | incomplete |", "| mnist | skipped | No data. |"):
        assert row in page


def test_new_claims_drop_the_evidence_for_the_old(tmp_path):
    experiment(tmp_path / "whole", "complete")
    assert len(list(tmp_path.glob("whole/evidence.*"))) == 2
    save_claims([], tmp_path / "whole")
    assert list(tmp_path.glob("whole/evidence.*")) == []


@pytest.mark.parametrize("page", [None, "### My notes\n\nThree\n\nparagraphs\n"])
def test_ones_own_files_named_evidence_are_kept(tmp_path, page):
    folder, table = tmp_path / "mine", pd.DataFrame({"witness": [1]})
    folder.mkdir()
    save_table(table, folder, "evidence")
    if page:
        (folder / "evidence.md").write_text(page)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    save_claims([Claim("RCRC", "a claim", 1, 1, "not tested")], folder)
    with pytest.raises(InputError, match=r"evidence\.md was not written by save_evidence"):
        save_evidence("Why", "", table, folder)
    assert {name: (folder / name).read_bytes() for name in before} == before
    write_record(folder, new_record({}).model_copy(update={"status": "complete", "files": list(before)}))
    assert before["evidence.md"].decode().strip() not in write_report(tmp_path).read_text(encoding="utf-8")


def test_evidence_keeps_its_index_and_can_be_saved_again(tmp_path):
    table = pd.DataFrame({"seen": ["yes"]}, pd.Index(["luck"], name="cause"))
    for title in ("", "Why"):
        save_evidence(title, "", table, tmp_path)
    assert "| luck | yes |" in " ".join((tmp_path / "evidence.md").read_text().split())


def test_someone_elses_report_is_kept(tmp_path):
    experiment(tmp_path / "whole", "complete")
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(InputError, match=r"report\.md"):
        write_report(tmp_path)
    assert (tmp_path / "report.md").read_text() == "mine"


def test_there_are_four_verdicts():
    assert [verdict(holds) for holds in (True, False, None)] == [
        "reproduced",
        "not reproduced",
        "inconclusive",
    ]
    with pytest.raises(ValueError, match="not tested"):
        Claim("RCRC", "drives", "901", "850", "nearly")


def test_the_page_opens_with_the_verdicts_has_carracing_first_and_ends_with_the_files(tmp_path):
    claims = {
        "paper": [
            Claim("RCRC", "Table 1: it solves (rule: 900)", 901, 850, "not reproduced", "The score"),
            Claim("RCRC", "It is cheaper", "", "not run: world", "not tested", "The cost"),
        ],
        "helm": [Claim("A", f"claim {n}", 1, 1, verdict(n != 1)) for n in range(3)],
        "helm_mnist": [Claim("B", "digits", 1, 1, "inconclusive"), Claim("B", "more", 1, "", "not tested")],
    }
    for name, own in claims.items():
        (tmp_path / name).mkdir()
        save_claims(own, tmp_path / name)
        (tmp_path / name / "figure_4.png").touch()
        ending = {"status": "complete", "files": ["claims.json", "figure_4.png"]}
        write_record(tmp_path / name, new_record({}).model_copy(update=ending))
    page = write_report(tmp_path).read_text(encoding="utf-8")
    assert page.splitlines()[2:5] == [
        "- **The score.** It solves: **not reproduced**. Ours: 850. Paper: 901.",
        "- **The cost.** Not tested, since the runs that it needs have not been made.",
        '- **H-ELM.** Of 4 claims tested, 2 reproduced and 1 inconclusive. **Not reproduced:** "Claim 1".',
    ]
    headings = [line for line in page.splitlines() if line.startswith("## ")]
    assert (headings[0], headings[-1]) == ("## RCRC on CarRacing", "## Files")
    assert "(paper/figure_4.png)\n\n*The paper's Figure 4." in page
    assert page.index("experiment.json") > page.index("## Files")


def test_every_committed_figure_has_a_caption():
    outline = yaml.safe_load((ROOT / "rcrc_keras/report_outline.yaml").read_text("utf-8"))
    figures = [path for kind in ("png", "gif") for path in ROOT.glob(f"outputs/full/*/*.{kind}")]
    assert figures
    assert [path for path in figures if path.name not in outline[path.parent.name].get("shows", {})] == []
