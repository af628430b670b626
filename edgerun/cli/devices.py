"""edgerun devices"""

import platform

import click

from edgerun.codegen.targets import runnable_targets
from edgerun.cores import available_cores


@click.command("devices")
def command() -> None:
    """Show the CPU's features and the OpenCL devices, and why one is not usable."""
    click.echo(f"CPU: {platform.machine()}, {available_cores()} cores available")
    if targets := runnable_targets():
        click.echo(f"  CpuAcc compiles for {targets[-1].name}: {' '.join(targets[-1].features)}")
        click.echo(f"  cpu_target may be: {', '.join(target.name for target in targets)}")
    else:
        click.echo("  CpuAcc is not usable: it needs x86-64 with SSE4.2, or aarch64")
