from benchmarks import study


def test_it_reports_each_target_with_certified_answers(capsys, monkeypatch):
    monkeypatch.setattr(study, "GRID", study.GRID[:20:9])
    monkeypatch.setattr(study, "SAMPLED_FITS", 2)
    study.main(["--rows", "40", "--repeats", "1"])
    printed = capsys.readouterr().out
    assert printed.count("geometric mean") == 3
    assert "not exact" not in printed
