"""From nodes to facts about them: what each call means, what kind each value has, and what a parfor shares."""
