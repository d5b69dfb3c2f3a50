export const title = "Build";
export async function show() {}
