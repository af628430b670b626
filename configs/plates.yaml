# Read each vehicle's plate, and keep it in the history. The models are downloaded when it first starts.
#     VIDEO=gate.mp4 edgerun run configs/plates.yaml
#     edgerun events configs/plates.yaml --tracks --where 'plate=KX19*'
models:
  vehicles:
    path: objects
    output: {classes: [car, motorcycle, bus, truck]}
  text_boxes: {path: text-boxes}
  plate:
    path: text
    output:
      pattern: "[A-Z]{2}[0-9]{2}[A-Z]{3}" # A British plate. Other text on a vehicle is passed over.

pipelines:
  gate:
    source:
      uri: ${VIDEO} # A file, /dev/video0 or rtsp://...
      max_fps: 5
    steps:
      - {type: infer, model: vehicles}
      - {type: track}
      - {type: infer, model: text_boxes, each: {model: vehicles, per_track: 6}}
      - {type: infer, model: plate, each: {model: text_boxes}}
    sinks:
      - {type: jsonl, path: ../out/plates.jsonl, emit: changes, omit: [results]}

history: {path: ../out/plates.db, keep: {days: 30}}
