from faults import FAULTS


def test_every_fault_still_matches_its_source_once():
    assert len(FAULTS) >= 30
    assert [str(fault) for fault in FAULTS if not fault.place()] == [], (
        "update test/mutation/faults"
    )
