"""edgerun devices"""

import platform

import click

from edgerun.backends import default_backends
from edgerun.backends.gpu_acc.devices import RUSTICL_HINT, ListedDevice, find_devices, gpu_device_nodes
from edgerun.board import board_name, describe_cores
from edgerun.codegen.targets import runnable_targets
from edgerun.cores import available_cores
from edgerun.errors import BackendError


@click.command("devices")
def command() -> None:
    """Show the CPU's features and the OpenCL devices, and why one is not usable."""
    click.echo(f"Board: {board_name()}")
    click.echo(f"CPU: {platform.machine()}, {available_cores()} cores available")
    click.echo(f"  {describe_cores()}")
    if targets := runnable_targets():
        click.echo(f"  CpuAcc compiles for {targets[-1].name}: {' '.join(targets[-1].features)}")
        click.echo(f"  cpu_target may be: {', '.join(target.name for target in targets)}")
    else:
        click.echo("  CpuAcc is not usable: it needs a 64-bit system, on aarch64 or on x86-64 with SSE4.2")
    click.echo(f"GPU device nodes: {', '.join(gpu_device_nodes()) or 'none'}")
    try:
        devices = find_devices()
    except BackendError as error:
        devices = []
        click.echo(f"OpenCL is not usable: {error}")
    for i, device in enumerate(devices):
        click.echo(f"OpenCL device {i}: {device.name}")
        for line in _describe(device):
            click.echo(f"  {line}")
    if not any(device.is_gpu for device in devices):
        click.echo(f"No GPU shows. {RUSTICL_HINT}.")
    click.echo(f"Default backends: {', '.join(default_backends())}")


def _describe(device: ListedDevice) -> list[str]:
    handle = device.handle
    halves = (
        "computes in half precision" if "cl_khr_fp16" in handle.extensions.split() else "only stores half precision"
    )
    memory = device.why_copies or "shares the CPU's memory"
    use = "usable" if device.is_gpu else "not a GPU, so it is used only if `backends` names GpuAcc"
    return [
        f"{handle.platform.name}, {handle.version}, driver {handle.driver_version}",
        f"{handle.max_compute_units} compute units; {memory}; {halves}",
        f"not usable: {device.problem}" if device.problem else use,
    ]
