"""The inside of the engine: loaded networks, their placement, and the worker pools that they share.

A request's path is `Session.submit`, `Service.dispatch`, a `StageActor` and a `WorkerPool` for each stage, and then
`Service.retire`.
"""
