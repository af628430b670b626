# Three cameras share one detector, and tell an MQTT broker when somebody enters or leaves a zone.
# Put in your own addresses and zones, then:
#     CAMERA_PASSWORD=... MQTT_PASSWORD=... edgerun run configs/cameras.yaml
models:
  face:
    # `make assets` fetches this one. For whole people, use a COCO model with output: {type: ssd, classes: [person]}.
    path: ../assets/mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite
    input: {range: [-1, 1], resize: letterbox}
    output: {type: blazeface, threshold: 0.6}
    incremental: true # The cameras are fixed, so only what has changed in each frame is computed.

# Keys that start with x- are ignored, so they can hold what the pipelines have in common.
x-detect: &detect {type: infer, model: face}
x-track: &track {type: track, min_hits: 3, max_age: 2}
x-mqtt: &mqtt # Each pipeline publishes to edgerun/NAME.
  type: mqtt
  uri: mqtt://localhost
  username: edgerun
  password: ${MQTT_PASSWORD}
  qos: 1
  emit: events
  omit: [keypoints]

pipelines:
  door:
    source:
      uri: rtsp://viewer:${CAMERA_PASSWORD}@door.example/stream1
    steps:
      - {<<: *detect, priority: high}
      - *track
      - type: zones
        anchor: center
        polygons:
          porch: [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]]
    sinks:
      - *mqtt
      - {type: snapshot, path: "../out/door/{time}.jpg", emit: events}

  shop:
    source:
      uri: rtsp://viewer:${CAMERA_PASSWORD}@shop.example/stream1
      max_fps: 10
    steps:
      - *detect
      - *track
      - type: zones
        anchor: center
        polygons:
          counter: [[0, 0], [0.4, 0], [0.3, 1], [0, 1]]
          queue: [[0.4, 0], [1, 0], [1, 1], [0.3, 1]]
    sinks:
      - *mqtt
      - {type: jsonl, path: ../out/shop.jsonl, emit: changes}

  corridor:
    source:
      uri: rtsp://viewer:${CAMERA_PASSWORD}@corridor.example/stream1
      max_fps: 5
      rotate: 90
    steps:
      - {<<: *detect, priority: low}
      - *track
      - type: zones
        anchor: center
        polygons:
          corridor: [[0, 0], [1, 0], [1, 1], [0, 1]]
    sinks:
      - *mqtt

monitor: {port: 8080}
