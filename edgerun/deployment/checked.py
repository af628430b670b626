"""A deployment file that has passed every check, with no model compiled and nothing started or written."""

from collections.abc import Mapping
from pathlib import Path

from edgerun.backends import check_worker_names
from edgerun.config.document import Document, read_document
from edgerun.config.output_paths import FileClaims, check_writable
from edgerun.config.where import Where
from edgerun.cores import available_cores
from edgerun.deployment.monitor.config import check_monitor
from edgerun.deployment.schema import DeploymentConfig
from edgerun.network.model_file import ModelFile
from edgerun.pipeline.models import DeployedModel
from edgerun.pipeline.pipeline import Pipeline
from edgerun.pipeline.sinks.file_pattern import FilePattern
from edgerun.tasks.processing import Processing
from edgerun.tasks.sound import SoundProcessing

_CORES_FOR_THREADS = 3  # With fewer to spare, splitting a request over threads only takes time from the decoders.


class CheckedDeployment:
    """The models and pipelines of one version of a deployment, ready to be compiled and started."""

    def __init__(
        self,
        config: DeploymentConfig,
        where: Where,
        opened: Mapping[str, Processing | SoundProcessing] | None = None,
        running: Mapping[str, DeployedModel] | None = None,
    ) -> None:
        """`opened` has any models that the caller has read already. Those of `running` are used again if unchanged."""
        self.config = config
        self.where = where
        for name in self.config.engine.workers:
            with (self.where / "engine" / "workers" / name).blamed():
                check_worker_names([name], (model.backend_path for model in config.models.values()))
        self.models = {
            name: DeployedModel(name, model, where / "models" / name, (opened or {}).get(name))
            for name, model in self.config.models.items()
        }
        for name, model in (running or {}).items():
            if name in self.models and self.models[name].is_like(model):
                self.models[name] = model
        self.pipelines = [
            Pipeline(name, pipeline, self.where / "pipelines" / name, self.models)
            for name, pipeline in self.config.pipelines.items()
        ]
        self._check_outputs()
        if self.config.monitor is not None:
            check_monitor(self.config.monitor, self.where / "monitor")

    @classmethod
    def read(cls, document: Document, running: Mapping[str, DeployedModel] | None = None) -> "CheckedDeployment":
        config, where = read_document(document, DeploymentConfig)
        return cls(config, where, running=running)

    def replace_with(self, successor: "CheckedDeployment") -> None:
        """Take on the successor's models and pipelines, in place.

        The `Deployment` shares this object with the caller of `deploy`, which would otherwise keep the first models
        in memory.
        """
        vars(self).update(vars(successor))

    def model_to_load(self, name: str) -> ModelFile:
        file = self.models[name].file
        # Each source keeps a core busy decoding, which the engine cannot see.
        if available_cores() - len(self.pipelines) < _CORES_FOR_THREADS:
            return file.with_options(threads=file.options.threads or 1)
        return file

    def _inputs(self) -> list[Path]:
        files = [self.where.file, *(file for model in self.models.values() for file in model.reads)]
        for pipeline in self.pipelines:
            files += [
                file for source in (pipeline.source, pipeline.reader.second_stream) if source for file in source.reads
            ]
            files += [file for step in pipeline.chain.steps for file in step.reads]
            files += [file for worker in pipeline.chain.sinks for file in worker.sink.reads]
        return files

    def _check_outputs(self) -> None:
        claims = FileClaims(self._inputs())
        for key in ("cached_network", "gpu_tuning_file"):
            by_file = {getattr(model, key): name for name, model in self.config.models.items()}  # Models may share one.
            for file, name in by_file.items():
                if file is not None:
                    claims.claim(Path(file), f"the {key} of {name!r}", self.where / "models" / name / key)
        engine = self.config.engine
        if engine.dump_dir is not None:
            where = self.where / "engine" / "dump_dir"
            claims.claim(check_writable(str(Path(engine.dump_dir, "0.npz")), where), "one of the engine's dumps", where)
        if engine.trace is not None:
            where = self.where / "engine" / "trace"
            claims.claim(check_writable(engine.trace, where), "the engine's trace", where)
        if self.config.history is not None:
            where = self.where / "history" / "path"
            claims.claim(check_writable(self.config.history.path, where), "the history", where)
        for pipeline in self.pipelines:
            for i, worker in enumerate(pipeline.chain.sinks):
                where = self.where / "pipelines" / pipeline.name / "sinks" / i / "path"
                use = f"already written by pipeline {pipeline.name!r}"
                if isinstance(output := worker.sink.output, FilePattern):
                    claims.claim(output.path, use, where, output.covers)
                elif output is not None:
                    claims.claim(output, use, where)
