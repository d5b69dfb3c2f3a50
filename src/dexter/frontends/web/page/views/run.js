export const title = "Run";
export async function show() {}
