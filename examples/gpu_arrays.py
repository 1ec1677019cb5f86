"""Passes CuPy arrays and PyTorch tensors to MPI, with whichever of the two is installed.

mpirun -n 4 python3 gpu_arrays.py
"""

import importlib.util
import sys

from mpi4py import MPI

LENGTH = 1 << 20

world = MPI.COMM_WORLD
local_rank = world.Split_type(MPI.COMM_TYPE_SHARED).rank
before = (world.rank - 1) % world.size
after = (world.rank + 1) % world.size
sum_of_ranks = sum(range(world.size))


def with_cupy() -> bool:
    import cupy

    cupy.cuda.Device(local_rank % cupy.cuda.runtime.getDeviceCount()).use()
    ramp = cupy.arange(LENGTH, dtype=cupy.float64)
    mine = ramp + world.rank
    neighbors = cupy.empty_like(mine)
    # MPI does not wait for the kernels that fill a buffer.
    cupy.cuda.get_current_stream().synchronize()

    world.Sendrecv(mine, dest=after, recvbuf=neighbors, source=before)
    world.Allreduce(MPI.IN_PLACE, mine)
    return bool(
        cupy.array_equal(neighbors, ramp + before)
        and cupy.array_equal(mine, ramp * world.size + sum_of_ranks)
    )


def with_torch() -> bool:
    import torch

    torch.cuda.set_device(local_rank % torch.cuda.device_count())
    weights = torch.ones(LENGTH, device="cuda", requires_grad=True)
    (weights * world.rank).sum().backward()
    gradient = weights.grad
    torch.cuda.current_stream().synchronize()

    world.Allreduce(MPI.IN_PLACE, gradient)
    return bool((gradient == sum_of_ranks).all())


def main() -> None:
    examples = {"cupy": with_cupy, "torch": with_torch}
    installed = [name for name in examples if importlib.util.find_spec(name)]
    if not installed:
        sys.exit("gpu_arrays.py needs CuPy or PyTorch")
    for name in installed:
        if not world.allreduce(examples[name](), op=MPI.LAND):
            sys.exit(f"{name}: wrong data was received")
        if world.rank == 0:
            print(f"{name}: {world.size} ranks exchanged and summed device memory correctly")


if __name__ == "__main__":
    main()
