"""The engine as programs see it: from trio, and from plain threads or asyncio. `scheduler/` is its inside."""
