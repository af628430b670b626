# Find each palm, then the 21 joints of its hand. `make assets` fetches the models.
#     VIDEO=/dev/video0 edgerun run configs/hands.yaml
# VIDEO may also be the full path of a clip or an image, or a camera's URL.
models:
  palm:
    path: ../assets/mediapipe/modules/palm_detection/palm_detection_lite.tflite
    input: {range: [0, 1], resize: letterbox}
    output: {type: palm, max_objects: 2}
  joints:
    path: ../assets/mediapipe/modules/hand_landmark/hand_landmark_lite.tflite
    input: {range: [0, 1]}
    output: {type: landmarks, threshold: 0.5}

pipelines:
  hands:
    source:
      uri: ${VIDEO}
    steps:
      - {type: infer, model: palm}
      - {type: track}
      - type: infer
        model: joints
        each: {model: palm}
        # Turned until the middle finger points up from the wrist, then moved and grown to hold the fingers.
        crop: {scale: 2.6, square: true, shift: [0, -0.5], align: {keypoints: [0, 2], angle: 90}}
    sinks:
      - {type: jsonl, path: ../out/hands.jsonl}
      - {type: video, path: ../out/hands.mp4}
