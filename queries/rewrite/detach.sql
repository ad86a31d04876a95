DETACH _other;
