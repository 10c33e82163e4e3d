"""Label LAS surveys of any size in bounded memory, and make a surveyor's deliverables of the labels.

files -> `spill` -> `neighbours` -> `plan` -> a task for each tile -> `answers` -> files and `rasters`

`pipeline` holds that order, `tasks` the steps, and `runners` the threads or workers that take them.
"""
