"""Each check of `weft-info --doctor`, on a node that is healthy, broken or hidden."""

import json

import pytest

from fake_node import GPUS, LIMITS, NIC, NIC_PORT, PORTS, SWITCH, Node, configuration, nvml_devices
from mock_environment import FAULT_SCENARIO, INFO, document_in, launch, need_mounts

OK, PROBLEM, UNCHECKED = "ok", "problem", "could not check"
CHECKS = [
    "driver",
    "peer access",
    "MPS",
    "GPUDirect RDMA",
    "UCX with CUDA",
    "PCIe ACS",
    "IOMMU",
    "PCIe links",
    "NVLink",
    "fabric manager",
    "ECC",
    "XID errors",
    "NIC ports",
    "locked memory",
    "shared memory",
    "cross-memory attach",
]

NO_DRIVER = {"FAKE_CUDA_DEVICES": 0, "FAKE_NVML_DEVICES": None}
NO_NVML = {"FAKE_NVML_INIT": "!4"}
NO_MODULE = {"sys/module/nvidia_peermem": None}
ONE_GPU = {"FAKE_CUDA_DEVICES": 1, "FAKE_NVML_DEVICES": nvml_devices(0)}
DMA_BUF = NO_MODULE | {"FAKE_CUDA_DMA_BUF": 1}
IN_A_GUEST = {"proc/cpuinfo": "flags : fpu hypervisor sse2\n"}
IOMMU_MODE = "sys/kernel/iommu_groups/1/type"
SECOND_PORT = "sys/class/infiniband/mlx5_0/ports/2"
PORT_DOWN = {f"{SECOND_PORT}/state": "1: DOWN\n"}


def xid(code):
    return {"dev/kmsg": f"4,9,77,-;NVRM: Xid (PCI:0000:04:00): {code}, pid=12, name=a.out\n"}


CASES = [
    ("driver", NO_DRIVER, PROBLEM, "modprobe nvidia"),
    ("driver", {"FAKE_CUDA_DEVICES": 0, "FAKE_NVML_INIT": "!18"}, PROBLEM, "Reboot"),
    ("driver", {"CUDA_VISIBLE_DEVICES": ""}, PROBLEM, "CUDA_VISIBLE_DEVICES"),
    ("driver", {"FAKE_NVML_HANDLE": "!15"}, PROBLEM, "GPU 1 does not answer: it has fallen off"),
    ("driver", {"FAKE_CUDA_MEMORY_MIB": 0}, PROBLEM, "CUDA_ERROR_OUT_OF_MEMORY"),
    ("driver", {"CUDA_DISABLE_PTX_JIT": 1}, PROBLEM, "CUDA_ERROR_JIT_COMPILATION_DISABLED"),
    ("driver", NO_NVML, PROBLEM, "NVML does not start: no permission"),
    ("driver", NO_DRIVER | {"sys/bus": None}, UNCHECKED, "/sys/bus/pci cannot be read"),
    ("driver", {"WEFT_GPU": 0}, UNCHECKED, "WEFT_GPU is 0"),
    ("peer access", {"FAKE_CUDA_DEVICES": 3}, PROBLEM, "none: 0-2, 1-2"),
    ("peer access", {"CUDA_VISIBLE_DEVICES": 1}, UNCHECKED, "only one of 2"),
    ("peer access", NO_DRIVER, UNCHECKED, "CUDA_ERROR_NO_DEVICE"),
    ("MPS", {"FAKE_CUDA_MPS": 0}, UNCHECKED, "start the doctor as you start the job"),
    ("GPUDirect RDMA", DMA_BUF | {"SPY_VERSION": "1.14.0"}, OK, "by dma-buf"),
    ("GPUDirect RDMA", DMA_BUF | {"SPY_VERSION": "1.13.1"}, PROBLEM, "UCX 1.13.1 does not"),
    ("GPUDirect RDMA", NO_MODULE | {"SPY_VERSION": "1.22.0"}, PROBLEM, "modprobe nvidia_peermem"),
    ("GPUDirect RDMA", {"sys/module": None}, UNCHECKED, "/sys/module"),
    ("UCX with CUDA", {"SPY_CUDA": None}, PROBLEM, "WEFT_UCX_LIBRARY"),
    ("UCX with CUDA", {"WEFT_UCX_LIBRARY": "/no/libucp.so"}, UNCHECKED, "cannot load UCX"),
    ("PCIe ACS", {f"{PORTS[1]}/config": configuration(0x1D)}, PROBLEM, "at 0000:02:01.0"),
    ("PCIe ACS", {f"{SWITCH}/../config": configuration(0x1D)}, OK, "no switch"),
    ("PCIe ACS", {f"{PORTS[1]}/config": bytes(64)}, UNCHECKED, "only to root"),
    ("PCIe ACS", {"sys/bus": None}, UNCHECKED, "GPU 0 is not in /sys"),
    ("PCIe ACS", IN_A_GUEST, UNCHECKED, "virtual machine"),
    ("IOMMU", {f"{device}/iommu_group": None for device in [*GPUS, NIC]}, OK, "off"),
    ("IOMMU", {IOMMU_MODE: "DMA-FQ\n"}, PROBLEM, "GPU 0, GPU 1, mlx5_0"),
    ("IOMMU", {IOMMU_MODE: None}, UNCHECKED, "mode for GPU 0"),
    ("PCIe links", {"FAKE_NVML_WIDTH": 8}, PROBLEM, "GPU 1 runs at x8 and can do x16"),
    ("PCIe links", {"FAKE_NVML_GENERATION": 3}, PROBLEM, "generation 3 and can do 5"),
    (
        "PCIe links",
        {f"{NIC}/current_link_speed": "8.0 GT/s\n"},
        PROBLEM,
        "mlx5_0 runs at x16 and 8",
    ),
    ("PCIe links", {f"{SWITCH}/current_link_width": "4\n"}, PROBLEM, "switch at 0000:01:00.0"),
    ("PCIe links", {"FAKE_NVML_GENERATION": 1, "FAKE_NVML_POWER_STATE": 8}, UNCHECKED, "idle"),
    ("PCIe links", {"FAKE_NVML_FULL_WIDTH": "!3"}, UNCHECKED, "link of GPU 1: not supported"),
    ("PCIe links", {f"{NIC}/current_link_speed": "Unknown\n"}, UNCHECKED, "link of mlx5_0"),
    ("PCIe links", NO_DRIVER, UNCHECKED, "the driver is not loaded"),
    ("NVLink", {"FAKE_NVML_DEVICES": nvml_devices(0, 0)}, OK, "over PCIe"),
    ("NVLink", {"FAKE_NVML_DEVICES": nvml_devices(16, 18)}, PROBLEM, "GPU 0 has 16 links"),
    ("NVLink", {"FAKE_NVML_LINKS": "!4"}, UNCHECKED, "NVLinks of GPU 1: no permission"),
    ("fabric manager", {"FAKE_NVML_FABRIC_STATE": "!3"}, OK, "1 GPU registered"),
    ("fabric manager", {"FAKE_NVML_VERSIONED_FABRIC": "!13"}, OK, "2 GPUs registered"),
    ("fabric manager", {"FAKE_NVML_FABRIC_STATE": 2}, PROBLEM, "GPU 1 is waiting"),
    ("fabric manager", {"FAKE_NVML_FABRIC_STATUS": 10}, PROBLEM, "GPU 1 failed to register"),
    ("fabric manager", {"FAKE_NVML_FABRIC_STATE": "!999"}, UNCHECKED, "NVML error 999"),
    ("ECC", {"FAKE_NVML_ECC_ERRORS": 2}, PROBLEM, "GPU 1 has had 2 uncorrected errors"),
    ("ECC", {"FAKE_NVML_REMAP_PENDING": 1}, PROBLEM, "waiting to replace"),
    ("ECC", {"FAKE_NVML_REMAP_FAILED": 1}, PROBLEM, "Have the GPU replaced"),
    ("ECC", {"FAKE_NVML_ECC_ERRORS": "!3"}, UNCHECKED, "GPU 1 has no ECC"),
    ("ECC", NO_NVML, UNCHECKED, "NVML does not start"),
    ("XID errors", xid(31), OK, "only 1 of the kinds that programs cause"),
    ("XID errors", xid(79), PROBLEM, "Xid 79 on the GPU at 0000:04:00"),
    ("XID errors", {"dev/kmsg": None}, UNCHECKED, "No such file"),
    ("NIC ports", PORT_DOWN | {f"{SECOND_PORT}/phys_state": "3: Disabled\n"}, OK, "400 Gb"),
    ("NIC ports", PORT_DOWN | {f"{SECOND_PORT}/phys_state": "2: Polling\n"}, PROBLEM, ":2 is DOWN"),
    ("NIC ports", {f"{NIC_PORT}/state": "2: INIT\n"}, PROBLEM, "subnet manager"),
    ("NIC ports", {"SPY_PORT": None}, PROBLEM, "UCX uses none"),
    ("NIC ports", {f"{NIC_PORT}/state": None}, UNCHECKED, "state of mlx5_0:1"),
    ("NIC ports", {"sys/class": None}, UNCHECKED, "/sys/class/infiniband"),
    ("locked memory", {"proc/self/limits": LIMITS.format(65536)}, PROBLEM, "65536 bytes"),
    ("locked memory", {"proc/self/limits": None}, UNCHECKED, "/proc/self/limits"),
    ("shared memory", {"proc/meminfo": "MemAvailable: 10240 kB\n"}, PROBLEM, "10 MiB"),
    ("shared memory", {"proc/meminfo": None}, UNCHECKED, "/proc/meminfo"),
]


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "root")


def expect(findings, check, status, text):
    (finding,) = [finding for finding in findings if finding["check"] == check]
    assert finding["status"] == status, finding
    assert text in finding["detail"] + finding.get("remedy", ""), finding
    assert bool(finding.get("effect")) == bool(finding.get("remedy")) == (status == PROBLEM)


def statuses(findings):
    return {finding["check"]: finding["status"] for finding in findings}


def test_a_healthy_node_passes_every_check_and_is_left_as_it_was(node):
    def snapshot():
        return {path: path.lstat().st_ctime_ns for path in node.root.rglob("*")}

    before = snapshot()
    findings = node.findings()
    assert [(f["check"], f["status"]) for f in findings] == [(check, OK) for check in CHECKS]
    expect(findings, "driver", OK, "version 580.1.2")
    assert snapshot() == before


@pytest.mark.parametrize(("check", "changes", "status", "text"), CASES)
def test_a_check_says_what_it_finds(node, check, changes, status, text):
    node.change(changes)
    expect(node.findings(), check, status, text)


def test_a_node_without_gpus_or_rdma_has_no_problem(node):
    node.change(NO_DRIVER | {f"{gpu}/vendor": "0x8086\n" for gpu in GPUS})
    node.change({"sys/class/infiniband": None, "proc/self/limits": LIMITS.format(65536)})
    assert statuses(node.findings()) == dict.fromkeys(CHECKS, OK)


def test_a_guest_with_one_gpu_is_not_blamed_for_what_it_does_not_need(node):
    node.change(ONE_GPU | IN_A_GUEST | NO_MODULE | {IOMMU_MODE: "DMA\n"})
    node.change({"sys/class/infiniband": None, "FAKE_NVML_FABRIC_STATE": 1})
    assert statuses(node.findings()) == dict.fromkeys(CHECKS, OK)


def test_a_sandbox_that_hides_everything_has_no_problem(node):
    node.change({"sys": None, "proc": None, "dev": None} | ONE_GPU)
    seen = ["driver", "peer access", "MPS", "UCX with CUDA", "NVLink", "fabric manager", "ECC"]
    expected = dict.fromkeys(CHECKS, UNCHECKED) | dict.fromkeys([*seen, "cross-memory attach"], OK)
    assert statuses(node.findings()) == expected


@pytest.mark.parametrize(
    ("changes", "status", "text"),
    [
        ({"FAKE_CUDA_MPS": 0}, OK, "each rank has a GPU"),
        (ONE_GPU, OK, "under MPS"),
        (ONE_GPU | {"FAKE_CUDA_MPS": 0}, PROBLEM, "2 ranks share GPU-fafafafa"),
        (ONE_GPU | {"FAKE_CUDA_OLD_DRIVER": 1}, UNCHECKED, "too old"),
    ],
)
def test_mps_is_wanted_when_ranks_share_a_gpu(node, changes, status, text):
    node.change(changes)
    expect(node.findings(ranks=2), "MPS", status, text)


@pytest.mark.parametrize(
    ("forbidden", "check", "status", "text"),
    [
        ("attach", "cross-memory attach", PROBLEM, "not permitted, and kernel.yama"),
        ("threads", "cross-memory attach", UNCHECKED, "no second process"),
        ("pages", "shared memory", PROBLEM, "shared memory is full"),
    ],
)
def test_what_the_kernel_refuses_is_found_by_trying(node, forbidden, check, status, text):
    node.change(NO_DRIVER | {"WEFT_UCX_LIBRARY": "/no/libucp.so"})
    node.change({"proc/sys/kernel/yama/ptrace_scope": "3\n"})
    node.wrapper = [FAULT_SCENARIO, f"forbid={forbidden}", "exec"]
    expect(node.findings(), check, status, text)


def test_ranks_that_crowd_one_gpu_of_several_are_badly_placed(node):
    node.change({"FAKE_CUDA_MPS": 0})
    node.wrapper = ["env", "CUDA_VISIBLE_DEVICES=1,0", "MPIRUN_GPU_BIND=1,0"]
    expect(node.findings(ranks=2), "placement", PROBLEM, "are time-sliced on")


def test_a_small_dev_shm_is_a_problem(node):
    need_mounts()
    script = 'mount -t tmpfs -o size=64k none "$0" && exec "$@"'
    node.wrapper = ["unshare", "--mount", "sh", "-c", script, node.root / "dev/shm"]
    expect(node.findings(), "shared memory", PROBLEM, "/dev/shm has 64 KiB free")


def test_the_text_gives_each_finding_with_its_effect_and_remedy(node):
    node.change({"FAKE_NVML_WIDTH": 8, "dev/kmsg": None})
    result = node.doctor()
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    start = lines.index("problem PCIe links GPU 1 runs at x8 and can do x16")
    assert result.returncode == 1
    assert lines[start + 1].startswith("effect Copies over this link")
    assert lines[start + 2].startswith("remedy Reseat")
    assert lines[-1] == "1 problem, 14 ok, 1 not checked"


def test_every_pair_is_measured_in_both_memories(node):
    # Whether times on a busy machine make a pair look slow is no concern of this test.
    document = json.loads(node.doctor("--json", ranks=3).stdout)
    for memory in ("host", "device"):
        pairs = [pair for pair in document["pairs"] if pair["kind"].startswith(memory)]
        assert sorted(pair["ranks"] for pair in pairs) == [[0, 1], [0, 2], [1, 2]]
        assert all(pair["microseconds"] > 0 < pair["gigabytes_per_second"] for pair in pairs)


def test_the_pairs_of_a_hindered_rank_are_named():
    command = [FAULT_SCENARIO, "forbid=attach@2", "exec", INFO, "--doctor", "--json"]
    findings = document_in(launch(4, *command, WEFT_GPU=0), status=1)["findings"]
    (slow,) = [f for f in findings if f["check"] == "pairs" and "slow path" in f["detail"]]
    assert slow["status"] == PROBLEM
    assert all(f" {pair} (" in slow["detail"] for pair in ("0-2", "1-2", "2-3"))
    assert "0-1" not in slow["detail"]
    assert "rank 2 is in all of them" in slow["detail"]
    assert "cross-memory attach" in slow["effect"]
