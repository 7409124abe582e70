"""Times Kiln beside oneDNN, ncnn, XNNPACK, OpenCV and ONNX Runtime. Start it with ./run."""
