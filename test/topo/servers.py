#!/usr/bin/env python3
"""Writes synthetic servers as hwloc XML files, in the form that `lstopo --of xml` gives them."""

import itertools
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

MEGABYTES_PER_LINK = 25_000


@dataclass
class Gpu:
    pass


@dataclass
class Nic:
    name: str
    active: bool = True
    infiniband: bool = True
    gigabytes: float = 63.0


@dataclass
class NvSwitch:
    pass


@dataclass
class Switch:
    ports: Sequence["Device"]


Device = Gpu | Nic | NvSwitch | Switch


@dataclass
class Numa:
    cores: Sequence[Sequence[int]]
    host_bridges: Sequence[Sequence[Device]]


@dataclass
class Server:
    packages: Sequence[Sequence[Numa]]
    direct_links: dict[tuple[int, int], int] = field(default_factory=dict)
    links_to_switches: Sequence[int] = ()


def mask(bits: Iterable[int]) -> str:
    value = sum(1 << bit for bit in bits)
    shifts = range(0, value.bit_length(), 32)
    return ",".join(f"0x{value >> shift & 0xFFFFFFFF:08x}" for shift in reversed(shifts))


def add_info(parent: Element, **values: str) -> None:
    for name, value in values.items():
        SubElement(parent, "info", name=name, value=value)


class Writer:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.root = Element("topology", version="2.0")
        self.indices = itertools.count(1)
        self.last_bus = 0
        self.gpus: list[Element] = []
        self.switches: list[Element] = []

    def add(self, parent: Element, kind: str, **attributes: str) -> Element:
        index = str(next(self.indices))
        return SubElement(parent, "object", {"type": kind, "gp_index": index} | attributes)

    def add_part(
        self, parent: Element, kind: str, index: int, threads: Iterable[int], nodes: Iterable[int]
    ) -> Element:
        sets = {"cpuset": mask(threads), "nodeset": mask(nodes)}
        complete = {f"complete_{name}": value for name, value in sets.items()}
        return self.add(parent, kind, os_index=str(index), **sets, **complete)

    def add_pci_device(
        self, parent: Element, kind: str, bus: int, ids: str, slot: int = 0
    ) -> Element:
        address = f"00ee:{bus:02x}:{slot:02x}.0"
        return self.add(parent, kind, pci_busid=address, pci_type=f"{ids} [0000:0000] 00")

    def fill_bridge(self, bridge: Element, kind: str, below: Sequence[Device] | Device) -> None:
        """Puts on the bridge's bus either one device, or a port for each of several."""
        self.last_bus += 1
        bus = self.last_bus
        if isinstance(below, Sequence):
            for slot, device in enumerate(below):
                port = self.add_pci_device(bridge, "Bridge", bus, "0604 [1000:c030]", slot)
                self.fill_bridge(port, "1-1", device)
        else:
            self.add_device(bridge, bus, below)
        bridge.attrib |= {"bridge_type": kind, "depth": "0"}
        bridge.set("bridge_pci", f"00ee:[{bus:02x}-{self.last_bus:02x}]")

    def add_device(self, parent: Element, bus: int, device: Device) -> None:
        if isinstance(device, Switch):
            upstream = self.add_pci_device(parent, "Bridge", bus, "0604 [1000:c030]")
            self.fill_bridge(upstream, "1-1", device.ports)
        elif isinstance(device, NvSwitch):
            self.switches.append(self.add_pci_device(parent, "PCIDev", bus, "0680 [10de:22a3]"))
            self.switches[-1].set("subtype", "NVSwitch")
        elif isinstance(device, Gpu):
            number = len(self.gpus)
            pci_device = self.add_pci_device(parent, "PCIDev", bus, "0302 [10de:2330]")
            self.gpus.append(self.add(pci_device, "OSDev", name=f"nvml{number}", osdev_type="1"))
            add_info(self.gpus[-1], GPUModel="Some GPU", NVIDIAUUID=f"GPU-aa{number}0-1234")
        else:
            pci_device = self.add_pci_device(parent, "PCIDev", bus, "0207 [15b3:1021]")
            pci_device.set("pci_link_speed", str(device.gigabytes))
            add_info(
                self.add(pci_device, "OSDev", name=device.name, osdev_type="3"),
                Port1State="4" if device.active else "1",
                Port1LID="0x2a" if device.infiniband else "0x0",
            )

    def add_numa(self, package: Element, node: int, numa: Numa) -> None:
        threads = threads_of([numa])
        group = self.add_part(package, "Group", node, threads, [node])
        self.add_part(group, "NUMANode", node, threads, [node])
        for core in numa.cores:
            parent = self.add_part(group, "Core", core[0], core, [node])
            for thread in core:
                self.add_part(parent, "PU", thread, [thread], [node])
        for ports in numa.host_bridges:
            self.fill_bridge(self.add(group, "Bridge"), "0-1", ports)

    def bandwidth(self, one: int, other: int) -> int:
        low, high = sorted((one, other))
        if low == high:
            return 1_000_000
        if low < len(self.gpus) <= high:
            return self.server.links_to_switches[high - len(self.gpus)] * MEGABYTES_PER_LINK
        return self.server.direct_links.get((low, high), 0) * MEGABYTES_PER_LINK

    def add_links(self) -> None:
        ends = self.gpus + self.switches
        attributes = {"nbobjs": str(len(ends)), "kind": "25", "name": "NVLinkBandwidth"}
        matrix = SubElement(self.root, "distances2hetero", attributes)
        rows = [("indexes", [f"{end.get('type')}:{end.get('gp_index')}" for end in ends])]
        for one in range(len(ends)):
            rows += [("u64values", [str(self.bandwidth(one, other)) for other in range(len(ends))])]
        for tag, words in rows:
            text = " ".join(words) + " "
            SubElement(matrix, tag, length=str(len(text))).text = text

    def text(self) -> str:
        nodes = [numa for package in self.server.packages for numa in package]
        machine = self.add_part(self.root, "Machine", 0, threads_of(nodes), range(len(nodes)))
        first = 0
        for index, package in enumerate(self.server.packages):
            numbers = range(first, first + len(package))
            parent = self.add_part(machine, "Package", index, threads_of(package), numbers)
            for number, numa in zip(numbers, package, strict=True):
                self.add_numa(parent, number, numa)
            first += len(package)
        # Buses are numbered in the order given, but hwloc wants parts in that of their CPUs.
        for part in [machine, *machine]:
            part[:] = sorted(
                part, key=lambda child: int(child.attrib["cpuset"].replace(",0x", ""), 16)
            )
        if self.server.direct_links or self.switches:
            self.add_links()
        indent(self.root)
        return (
            '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
            f"{tostring(self.root, encoding='unicode')}\n"
        )


def threads_of(nodes: Iterable[Numa]) -> list[int]:
    return [thread for numa in nodes for core in numa.cores for thread in core]


def plain_cores(first: int, count: int) -> list[list[int]]:
    return [[core] for core in range(first, first + count)]


def nvswitch_server() -> Server:
    """Two sockets of 16 cores. Each of 8 GPUs shares a PCIe switch with a NIC, and has 18 links."""

    def socket(index: int, *more: Sequence[Device]) -> list[Numa]:
        cores = [[core, core + 32] for core in range(16 * index, 16 * index + 16)]
        pairs = [[Switch([Nic(f"mlx5_{4 * index + pair}"), Gpu()])] for pair in range(4)]
        return [Numa(cores, [*pairs, *more])]

    return Server([socket(0, [NvSwitch()] * 4), socket(1)], links_to_switches=[4, 5, 5, 4])


def pcie_server() -> Server:
    """Two sockets of two NUMA nodes of 4 cores. The first GPUs are on the last NUMA node.

    GPUs 0 and 1 share a switch, below another with GPU 2 and a NIC. GPU 3 has a host bridge in
    common with them. GPUs 4 and 5 are on the other socket, on a node each, with the second NIC
    beside GPU 4, and beside GPU 5 only NICs that are down, slow or on Ethernet.
    """
    poor = [Nic("down", active=False), Nic("slow", gigabytes=7.9), Nic("roce", infiniband=False)]
    tree = Switch([Switch([Gpu(), Gpu()]), Gpu(), Nic("mlx5_0")])
    first = [Numa(plain_cores(12, 4), [[tree, Gpu()]]), Numa(plain_cores(8, 4), [])]
    second = [
        Numa(plain_cores(0, 4), [[Gpu()], [Nic("mlx5_1")]]),
        Numa(plain_cores(4, 4), [[Switch([Gpu(), *poor])]]),
    ]
    return Server([first, second])


def cube_mesh_server() -> Server:
    """Eight GPUs with six links each to four others, and two NICs on each socket."""
    doubles = [(0, 3), (0, 4), (1, 2), (1, 5), (2, 3), (4, 7), (5, 6), (6, 7)]
    singles = [(0, 1), (0, 2), (1, 3), (2, 6), (3, 7), (4, 5), (4, 6), (5, 7)]

    def socket(index: int) -> list[Numa]:
        switches = [Switch([Gpu(), Gpu()]), Switch([Gpu(), Gpu()])]
        nics = [Nic(f"mlx5_{2 * index}"), Nic(f"mlx5_{2 * index + 1}")]
        return [Numa(plain_cores(8 * index, 8), [[*switches, *nics]])]

    return Server([socket(0), socket(1)], dict.fromkeys(doubles, 2) | dict.fromkeys(singles, 1))


def write(server: Server, file: Path) -> Path:
    file.write_text(Writer(server).text())
    return file


if __name__ == "__main__":
    write(nvswitch_server(), Path(sys.argv[1], "nvswitch.xml"))
    write(pcie_server(), Path(sys.argv[1], "pcie.xml"))
    write(cube_mesh_server(), Path(sys.argv[1], "cube_mesh.xml"))
