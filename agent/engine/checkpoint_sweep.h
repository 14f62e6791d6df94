/* An agent that is stopped for good leaves its checkpoint behind, and a host may see one for every task. */
#pragma once

/* Removes from a folder of checkpoints what has lain there for a day and is of no use to any agent. */
void checkpoint_sweep(const char *folder, const char *boot_id);
