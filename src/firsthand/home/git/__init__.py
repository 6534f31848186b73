"""What git needs inside, so that it does there what it does outside."""
