# One message on your phone when a person or a vehicle arrives, with a picture, and a clip of it.
# Install the ntfy app, and subscribe to a topic whose name nobody could guess.
#     VIDEO=rtsp://... NTFY=https://ntfy.sh/TOPIC edgerun run configs/driveway.yaml
models:
  objects:
    path: objects # It is downloaded when this first starts.
    incremental: true
    output: {classes: [person, bicycle, car, motorcycle, bus, truck]}

pipelines:
  drive:
    source:
      uri: ${VIDEO}
      max_fps: 5
    steps:
      - {type: infer, model: objects}
      - {type: track}
      - type: zones
        polygons:
          drive: [[0, 0.5], [1, 0.5], [1, 1], [0, 1]] # The lower half. Draw your own on the monitor's page.
      - {type: alert, name: arrival, zones: [drive]}
    sinks:
      - type: webhook
        uri: ${NTFY}
        format: ntfy
        only: {type: alert}
      - {type: clip, path: "../out/arrivals/{time}.mp4", only: {type: alert}, after: 20, keep: {days: 14}}

history: {path: ../out/driveway.db, keep: {days: 90}}
monitor: {port: 8080}
