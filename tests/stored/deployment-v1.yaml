version: 1
engine: {queue_depth: 8, workers: {CpuAcc: 1}}
models:
  colour:
    path: model.tflite
    backends: [CpuAcc, CpuRef]
    threads: 1
    priority: high
    input: {range: [0, 1], resize: crop, color: bgr}
    output: {type: classify, top_k: 2}
pipelines:
  door:
    source: {uri: picture.png, rotate: 90}
    steps:
      - {type: motion}
      - {type: infer, model: colour}
    sinks:
      - {type: jsonl, path: out.jsonl, omit: [time, path]}
