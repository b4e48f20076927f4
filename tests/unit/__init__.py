"""Tests of pure logic."""
