"""What `kiln tune` does to the user's files."""

import json
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from cli_test import KILN, kiln, report

FORMATS = Path(__file__).parents[2] / "formats"
OLD = (FORMATS / "profile_v1.txt").read_text()
QUICK = ("--operation", "f32_mean")


@pytest.fixture
def profile(tmp_path):
    path = tmp_path / "tuned.txt"
    path.write_text(OLD)
    return path


def assert_untouched(profile, text=OLD):
    assert list(profile.parent.iterdir()) == [profile]
    assert profile.read_text() == text


def own_section():
    info = report("info")
    return f"[{info['cpu']} / {info['isa']}]"


def test_tuning_keeps_other_cpus_and_adds_one_section(profile):
    assert "defaults apply" in report("info", KILN_PROFILE=profile)["profile"]
    for _ in range(2):
        assert kiln("tune", "--output", profile, *QUICK).returncode == 0
    assert profile.read_text().startswith(OLD)
    assert profile.read_text().count(own_section()) == 1
    assert f"for {own_section()}" in report("info", KILN_PROFILE=profile)["profile"]


def test_tuning_keeps_the_lines_that_it_did_not_retune(profile):
    retuned = "f32_mean general -> f32_mean__scalar_4\n"
    text = OLD.replace("[Sample CPU / scalar]\n", f"{own_section()}\n# mine\n{retuned}")
    profile.write_text(text)
    assert kiln("tune", "--output", profile, *QUICK).returncode == 0
    assert set(text.splitlines()) - set(profile.read_text().splitlines()) == {retuned.strip()}
    table = report("info", KILN_PROFILE=profile)["table"]
    assert "f32_scale_nchw__scalar_2" in [r["kernel"] for r in table if r["reason"] == "profile"]


def test_lines_that_are_set_aside_are_reported_and_survive_tuning(profile):
    lines = ["f32_mean general -> f32_mean__acme_4", "acme_blend general -> acme_blend__avx2_8"]
    applied = "f32_scale_nchw general -> f32_scale_nchw__scalar_2"
    profile.write_text("\n".join(["kiln-profile 1", own_section(), *lines, applied, ""]))
    assert kiln("tune", "--output", profile, *QUICK).returncode == 0
    assert profile.read_text().splitlines()[2:5] == [*lines, applied]

    reasons = {3: "unknown kernel 'f32_mean__acme_4'", 4: "unknown operation 'acme_blend'"}
    info = report("info", KILN_PROFILE=profile)
    assert {aside["line"]: aside["reason"] for aside in info["set_aside"]} == reasons
    assert "f32_scale_nchw__scalar_2" in [row["kernel"] for row in info["table"]]
    logged = kiln("info", KILN_PROFILE=profile, KILN_LOG="1")
    for line, reason in reasons.items():
        assert f"line {line} is set aside: {reason}" in logged.stdout
        assert f"line {line} is set aside: {reason}" in logged.stderr
    assert kiln("info", KILN_PROFILE=profile).stderr == ""
    assert "unknown kernel" in kiln("info", KILN_PIN="f32_mean__acme_4").stderr


def test_another_cpu_of_the_same_name_keeps_a_section_of_its_own(tmp_path):
    def applies():
        table = report("info", KILN_PROFILE=profile)["table"]
        return "f32_mean__scalar_4" in [row["kernel"] for row in table]

    profile, cpu_id = tmp_path / "tuned.txt", report("info")["cpu_id"]
    assert kiln("tune", "--output", profile, *QUICK).returncode == 0
    ours = profile.read_text() + "f32_mean general -> f32_mean__scalar_4\n"
    assert f"{own_section()}  # cpu-id: {cpu_id}\n" in ours
    for text in ours, ours.upper().replace("\n", " # mine\n"), re.sub("#.*", "", ours):
        profile.write_text(text)
        assert applies()

    theirs = ours.replace(cpu_id, f"{cpu_id}1")
    profile.write_text(theirs)
    assert not applies()
    assert f"cpu-id {cpu_id}, so the defaults" in report("info", KILN_PROFILE=profile)["profile"]
    assert kiln("tune", "--output", profile, *QUICK).returncode == 0
    assert profile.read_text().startswith(f"{theirs}\n{own_section()}  # cpu-id: {cpu_id}\n")


def test_a_small_layers_file_needs_little_memory(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (30 << 20, 30 << 20))

    files = ["--output", tmp_path / "tuned.txt", "--layers", FORMATS / "layers.csv"]
    command = [KILN, "tune", "--no-table", *files]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert "Tuned 5 choices" in result.stdout, result.stderr


def test_a_layer_costs_no_more_time_for_coming_after_many_others(tmp_path):
    def cpu_seconds(others):
        rows = [f"x,8,8,{size},3,1\n" for size in range(1, others + 1)] + [
            "x,8,8,9999,3,1\n"
        ] * 10**5
        header = "group,input_channels,output_channels,size,kernel,stride\n"
        (tmp_path / "layers").write_text(header + "".join(rows) + "stop before tuning")
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        result = kiln("tune", "--output", tmp_path / "tuned.txt", "--layers", tmp_path / "layers")
        assert f"line {len(rows) + 2}: input_channels is missing" in result.stderr
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    assert cpu_seconds(4000) < 4 * cpu_seconds(0)


def test_the_log_of_a_run_is_a_layers_file(tmp_path):
    output, log = tmp_path / "tuned.txt", tmp_path / "log"
    arguments = ("tune", "--output", output, *QUICK, "--layers")
    first = kiln(*arguments, FORMATS / "layers.csv", KILN_LOG="1")
    log.write_text(first.stderr + (FORMATS / "layers.log").read_text())
    second = kiln(*arguments, log)
    assert "Tuned 6 choices" in first.stdout
    assert "Tuned 8 choices" in second.stdout
    assert "rejected" not in first.stderr + second.stderr


def test_layers_that_cannot_be_timed_are_skipped_by_name(tmp_path):
    rest = "groups=1 kernel=3x3 stride=1x1 dilation=1x1 pad=0,0,0,0\n"
    sizes = ("2x2", "999999999x999999999", "0x0")
    layers = tmp_path / "layers"
    layers.write_text("".join(f"conv2d nhwc input={size} channels=4x4 {rest}" for size in sizes))
    result = kiln("tune", "--output", tmp_path / "tuned.txt", *QUICK, "--layers", layers)
    assert "smaller than its kernel" in result.stderr
    assert "over the limit" in result.stderr
    assert "Tuned 2 choices" in result.stdout  # the table's, and the layer of unknown size


def tune_layers(folder, layers, *options, **environment):
    (folder / "layers").write_text("".join(f"kiln: {layer} -> direct\n" for layer in layers))
    files = ("--output", folder / "tuned.txt", "--layers", folder / "layers")
    result = kiln("tune", *files, "--no-table", *options, **environment)
    assert result.returncode == 0, result.stderr
    return result.stderr


def plans_tried(folder, layer):
    """The tiles and blocks of the plans that reached the operator through a profile."""
    log = tune_layers(folder, [layer], KILN_LOG="1", KILN_MAX_ISA="scalar")
    assert "rejected" not in log
    plans = re.findall(rf"kiln: {layer} -> \w+ tile=(\d+) block=(\d+) .*reason=profile", log)
    return {int(tile) for tile, _ in plans}, {int(block) for _, block in plans}


@pytest.mark.parametrize(("groups", "has_blocks"), [(16, False), (1, True)])
def test_blocks_are_tried_where_the_planner_uses_them(tmp_path, groups, has_blocks):
    shape = f"input=12x12 channels=16x16 groups={groups} kernel=3x3 stride=1x1"
    tiles, blocks = plans_tried(tmp_path, f"conv2d nhwc {shape} dilation=1x1 pad=1,1,1,1")
    assert (tiles != {0}) == has_blocks
    assert (len(blocks) > 1) == has_blocks


def test_every_direct_method_is_tried(tmp_path):
    shape = "input=9x9 channels=4x4 groups=4 kernel=3x3 stride=1x1 dilation=1x1 pad=1,1,1,1"
    log = tune_layers(tmp_path, [f"conv2d nchw {shape}"], KILN_LOG="1")
    tried = set(re.findall(r"kernels=(\w+?)__.*reason=profile", log))
    assert tried == {"f32_igemm_chw", "f32_dwconv_chw_3x3s1", "f32_dwconv_hwc_3s1"}


def test_the_planners_costs_are_measured_again(profile):
    profile.write_text(f"kiln-profile 1\n{own_section()}\ncost call -> 999999999\n")
    result = kiln("tune", "--output", profile, "--operation", "cost")
    assert "Tuned 5 choices" in result.stdout
    costs = re.findall(r"^cost \w+ -> (\d+)", profile.read_text(), re.MULTILINE)
    assert all(0 < int(cost) < 10**8 for cost in costs)
    assert report("info", KILN_PROFILE=profile)["set_aside"] == []


def test_a_transposed_layer_is_tuned_with_the_tiles_that_its_phases_allow(tmp_path):
    shape = "input=6x5 channels=4x4 groups=1 kernel=4x4 stride=2x2 dilation=1x1 pad=1,1,1,1"
    tiles, _ = plans_tried(tmp_path, f"transposed_conv2d nhwc {shape} output_pad=1,0")
    assert tiles == {0, 2, 3, 4, 5, 6, 7}


def test_a_program_can_follow_every_step(tmp_path):
    rest = "channels=4x4 groups=1 kernel=3x3 stride=1x1 dilation=1x1 pad=0,0,0,0"
    layers = [f"conv2d nhwc input=2x{width} {rest}" for width in range(1, 21)]
    layers.append(f"i16_conv2d nhwc input=9x9 {rest}")
    lines = tune_layers(tmp_path, layers, "--progress").splitlines()
    steps = [line for line in lines if not line.startswith("skipped")]
    assert steps == [f"layer {step}/21" for step in range(1, 22)]
    assert lines[-1] == f"skipped {layers[-1]}: this Kiln has no convolution of that type"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_the_old_profile_whole(profile, how):
    def listen():  # a shell's background jobs inherit an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [KILN, "tune", "--output", profile]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        assert process.stderr.readline().startswith(b"table 1/")
        process.send_signal(how)
        assert process.wait() == -how
    assert_untouched(profile)


@pytest.mark.parametrize("when", ["at the start", "at the end"])
def test_a_full_disk_leaves_the_old_profile_whole(profile, when):
    def fill_disk(pid=0):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (100, 100))

    command = [KILN, "tune", "--output", profile, "--operation", "f32_gemm"]
    early = fill_disk if when == "at the start" else None
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=early) as process:
        errors = process.stderr.readline()
        if not early:
            fill_disk(process.pid)
        errors += process.stderr.read()
    assert process.returncode == 1
    assert f"cannot write {profile}: File too large" in errors
    assert_untouched(profile)


@pytest.mark.parametrize(("text", "cause"), [("notes\n", "no profile"), (OLD + "?\n", "line 11")])
def test_a_file_that_is_no_sound_profile_is_not_replaced(profile, text, cause):
    profile.write_text(text)
    result = kiln("tune", "--output", profile)
    assert result.returncode == 1
    assert cause in result.stderr
    assert_untouched(profile, text)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--output", ""], "needs --output"),
        (["--output", "{folder}"], "not a regular file"),
        (["--output", "{folder}/missing/file"], "No such file"),
        (["--layers", "{folder}/missing"], "No such file"),
        (["--no-table"], "needs --layers"),
        (["--operation", "f64"], "no operation's name holds 'f64'"),
    ],
)
def test_a_wrong_call_fails_before_any_timing(profile, arguments, cause):
    result = kiln(
        "tune", "--output", profile, *(a.format(folder=profile.parent) for a in arguments)
    )
    assert result.returncode != 0
    assert cause in result.stderr
    assert "table 1/" not in result.stderr
    assert_untouched(profile)


def test_a_link_and_the_permissions_survive(profile):
    link = profile.with_name("link")
    link.symlink_to(profile)
    profile.chmod(0o640)
    assert kiln("tune", "--output", link, *QUICK).returncode == 0
    assert link.is_symlink()
    assert own_section() in profile.read_text()
    assert profile.stat().st_mode & 0o777 == 0o640


def test_a_file_name_stays_text_in_json(profile):
    odd = profile.rename(profile.with_name('a"\\\n%s<é>'))
    assert json.loads(kiln("info", "--json", KILN_PROFILE=odd).stdout)["profile"].startswith(
        str(odd)
    )
