"""The controller as a process: what always runs, and what runs only while it holds the Lease."""
