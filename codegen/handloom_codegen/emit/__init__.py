"""The last stage: a wired program becomes the files of the output package."""
