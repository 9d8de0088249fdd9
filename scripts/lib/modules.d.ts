// The packages that only the benchmark installs.
declare module "bullmq";
declare module "ioredis";
declare module "undici";
