"""Recordings in the formats that training code reads: nuScenes, KITTI and COCO."""
