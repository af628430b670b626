# Keep a clip of each sound that matters. The model is downloaded when it first starts.
#     VIDEO=hall.mp4 edgerun run configs/sound.yaml
models:
  ear:
    path: sound
    output: {classes: [Speech, Dog, Glass, Doorbell, "Smoke detector, smoke alarm"], threshold: 0.5}

pipelines:
  hall:
    source:
      uri: ${VIDEO} # A file or rtsp://... that has sound.
      max_fps: 2 # No step looks at the pictures. The clips still have them all.
    steps:
      - {type: listen, model: ear}
    sinks:
      - {type: jsonl, path: ../out/sound.jsonl, emit: events}
      - {type: clip, path: "../out/sounds/{time}.mp4", keep: {days: 14}}

history: {path: ../out/sound.db, keep: {days: 30}}
