"""What Kiln aims for, and how a set of timings is judged."""

import statistics
from dataclasses import dataclass

from .race import Timings

FASTEST_PEER = "fastest peer"


@dataclass(frozen=True)
class Target:
    """Kiln's speed over a rival's in geometric mean, unless the flags say otherwise."""

    section: str
    rival: str  # empty if the bound is Kiln's own time, in seconds
    bound: float
    at_most: bool = False  # bounds Kiln's time over the rival's instead
    worst: bool = False  # judges the worst case instead of the mean
    case: str = ""  # judges only this one
    rival_over: float = 0  # judges only cases where the rival takes longer, in seconds

    def value(self, case: str, timings: Timings) -> float | None:
        if self.case not in ("", case):
            return None
        seconds = {name: timing.seconds for name, timing in timings.items()}
        kiln = seconds.pop("Kiln")
        if not self.rival:
            return kiln
        rival = min(seconds.values()) if self.rival == FASTEST_PEER else seconds.get(self.rival, 0)
        if rival <= self.rival_over:
            return None
        return kiln / rival if self.at_most else rival / kiln

    def measure(self, cases: dict[str, Timings]) -> float | None:
        values = [value for case in cases.items() if (value := self.value(*case)) is not None]
        if not values:
            return None
        if self.worst:
            return max(values) if self.at_most else min(values)
        return statistics.geometric_mean(values)

    def met(self, measured: float) -> bool:
        return measured <= self.bound if self.at_most else measured >= self.bound

    @property
    def work(self) -> str:
        over = f"over {self.rival_over * 1e6:.0f} us" if self.rival_over else ""
        parts = (self.section, self.case, over, "worst case" if self.worst else "")
        return ", ".join(filter(None, parts))


TARGETS = (
    Target("dense3-nhwc", "ncnn", 1.5),
    Target("dense3-nhwc", "oneDNN", 3.1),
    Target("dense3-nhwc", FASTEST_PEER, 1.0, worst=True),
    Target("dense5-nhwc", "oneDNN", 4.5),
    Target("pointwise-nhwc", "oneDNN", 1.0),
    Target("strided-nhwc", "oneDNN", 1.15),
    Target("pointwise-nchw", "oneDNN", 0.95),
    Target("dense3-nchw", "Kiln NHWC", 1.2, at_most=True),
    Target("dense5-nchw", "Kiln NHWC", 1.2, at_most=True),
    Target("depthwise-nchw", "XNNPACK", 3.5),
    Target("depthwise-nchw", "oneDNN", 0.95),
    Target("depthwise-nhwc", "oneDNN", 1.15),
    *(
        Target(f"{group}-nhwc", FASTEST_PEER, 1.0)
        for group in ("dense3", "dense5", "pointwise", "strided", "depthwise")
    ),
    # Without VNNI the peers saturate, which exact arithmetic cannot match in speed.
    *(
        Target(f"int8-{group}{suffix}", rival, bound)
        for group, rival, bounds in (
            ("depthwise", "oneDNN", (1.8, 1.5)),
            ("dense3", FASTEST_PEER, (0.98, 1.1)),
            ("pointwise", FASTEST_PEER, (0.98, 0.9)),
            ("strided", FASTEST_PEER, (0.98, 0.9)),
        )
        for suffix, bound in zip(("-vnni", ""), bounds, strict=True)
    ),
    Target("planner", "forced", 1.1, at_most=True, worst=True),
    Target("threads", "one thread", 1.8, rival_over=200e-6),
    Target("image", "OpenCV", 8.0),
    Target("image", "ncnn", 2.5),
    Target("image", "memset", 1.5, at_most=True, worst=True),
    Target("letterbox", "OpenCV", 2.0, case="BGR 1920x1080"),
    *(
        Target("networks", "ONNX Runtime", bound, case=f"{network} on {threads}")
        for network, bound in (("ResNet-18", 1.8), ("MobileNetV2", 1.25))
        for threads in ("one thread", "two threads")
    ),
    Target("scale", "memcpy", 1.1, at_most=True, worst=True),
    Target("overhead", "", 2e-3, at_most=True, case="first table"),
    Target("overhead", "", 50e-9, at_most=True, case="selector"),
    Target("overhead", "", 0.15, at_most=True, case="creating ResNet-18"),
)
