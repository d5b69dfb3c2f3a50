export const title = "Sessions";
export async function show() {}
