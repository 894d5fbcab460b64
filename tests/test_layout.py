import re

import numpy as np
import pytest
from hardware_support import model_of, random_design
from PIL import Image
from support import design_around

import learnsynth
from learnsynth.hardware import asic
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, TRUE


@pytest.fixture(scope="module")
def laid_out(orchard):
    model = learnsynth.load(orchard.run)
    return model, model.layout("osu035")


def test_a_layout_is_routed_proved_and_drawn(cli, run_copy):
    printed = cli("layout", run_copy, "--tech", "osu018").out
    figures = learnsynth.load(run_copy).report["layouts"]["osu018"]
    assert re.search(r"failed nets +0,", printed) and figures["proved"]
    text = (run_copy / "layout-osu018.def").read_text()
    assert "DESIGN circuit ;" in text and "+ ROUTED" in text
    scale, *corners = map(
        int, re.findall(r"-?\d+", "".join(re.findall("(?:UNITS|DIEAREA).*", text)))
    )
    area = (corners[2] - corners[0]) * (corners[3] - corners[1]) / scale**2 / 1e6
    assert figures["die_mm2"] == pytest.approx(area, abs=1e-6)
    assert 0 < figures["yosys_area_mm2"] <= figures["cell_area_mm2"] < area
    with Image.open(run_copy / "layout-osu018.png") as picture:
        assert len(np.unique(picture)) >= 6


@pytest.mark.parametrize(("outputs", "tech"), [([TRUE, FALSE, 3, 3], "osu035"), ([2], "osu050")])
def test_constants_and_bare_wires_get_their_cells(outputs, tech):
    model = model_of(design_around(Builder(1).finish(outputs), "wire"))
    figures = model.layout(tech, time_limit=120)
    assert figures["failed_nets"] == 0 and figures["proved"]


def test_a_wrong_cell_in_the_def_fails_the_proof(laid_out, monkeypatch):
    model, figures = laid_out
    text = re.sub(r" INVX\d \+ ", " BUFX2 + ", model.file(figures["def"]).decode(), count=1)
    monkeypatch.setattr(asic, "_place_and_route", lambda *_: (text, 0))
    with pytest.raises(learnsynth.MismatchError, match="the routed netlist differs"):
        model.layout("osu035")


def test_the_density_falls_while_nets_fail_and_the_last_failure_is_kept(laid_out, monkeypatch, cli):
    model, figures = laid_out
    tried = []

    def congested(mapped, tech, density, deadline, may_give_up):
        tried.append(density)
        if may_give_up:
            raise asic._CongestionError
        return model.file(figures["def"]).decode(), 7

    monkeypatch.setattr(asic, "_place_and_route", congested)
    model.save("run")
    assert "7 nets are not routed at a density of 0.11" in cli("layout", "run", status=1).err
    assert tried[:3] == [0.85, 0.68, 0.54]
    assert learnsynth.load("run").report["layouts"]["osu035"]["failed_nets"] == 7


def test_what_cannot_be_laid_out_is_refused():
    with pytest.raises(learnsynth.InputError, match="nothing to lay out"):
        model_of(design_around(Builder(2).finish([TRUE]))).layout()
    with pytest.raises(learnsynth.InputError, match="--density must be from"):
        model_of(random_design()).layout(density=2)
