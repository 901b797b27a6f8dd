"""The benchmark's tool, for --tools."""

from workloads import fetch as _fetch

from toolhand import tool

fetch = tool(_fetch)
