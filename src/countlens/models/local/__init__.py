"""Models that run in this process. Nothing else imports transformers, peft or open_clip."""
