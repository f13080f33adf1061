"""Pretrained networks that turn pixels into features."""
