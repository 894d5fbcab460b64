"""The `sweep` command."""

import click

COMMANDS: list[click.Command] = []
